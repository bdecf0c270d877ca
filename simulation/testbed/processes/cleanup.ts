/** The steps that stop what a run has started. They run in reverse order, so nothing outlives what it depends on. */
export class Cleanup {
  readonly #steps: (() => unknown)[] = [];

  add(step: () => unknown): void {
    this.#steps.push(step);
  }

  /** A step that fails is reported, and the remaining steps still run. */
  async run(onError: (error: unknown) => void): Promise<void> {
    for (const step of this.#steps.toReversed()) {
      try {
        await step();
      } catch (error) {
        onError(error);
      }
    }
  }
}
