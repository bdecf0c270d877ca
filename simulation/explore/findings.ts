import { causes } from '../../ledger/outcome.js';
import type { Progress } from '../render/progress.js';
import { causeOf, causeOfHarm, type Harm, harmIn, placeOf } from './cause.js';
import { ShrinkingFailure } from './shrink.js';
import type { Trial, Trials } from './trials.js';

export interface Found {
  failure: ShrinkingFailure;
  foundAtTrial: number;
  alsoBy: string[];
  /** Its cause, and how its losses read before a diagnosis, as they do in a trial of many rounds. */
  causes: Set<string>;
}

const longestBackOffMs = 15_000;

/** The bugs that a search has found, each with the first trial that showed it. */
export class Findings {
  readonly all: Found[] = [];
  readonly #trials: Trials;
  readonly #progress: Progress;
  readonly #withinMs: number;
  #shrunk = 0;

  constructor(trials: Trials, progress: Progress, withinMs: number) {
    this.#trials = trials;
    this.#progress = progress;
    this.#withinMs = withinMs;
  }

  get unshrunk(): number {
    return this.all.length - this.#shrunk;
  }

  hasOneAt(harm: Harm): boolean {
    return this.all.some(({ failure }) => {
      const own = harmIn(failure.trial.report);
      return own !== undefined && placeOf(own) === placeOf(harm);
    });
  }

  /** Notes that this fault shows a bug that is known already. Returns false if none has that cause. */
  addTo(cause: string, name: string): boolean {
    return this.#withCause(cause)?.alsoBy.push(name) !== undefined;
  }

  /** Takes a failed trial, as a new finding or as another way to a known one. */
  take(trial: Trial, foundAtTrial: number): void {
    const { name, occasion } = trial.plan;
    const [cause, harm] = [causeOf(trial.report, occasion), harmIn(trial.report)];
    if (!this.addTo(cause, name)) {
      const failure = new ShrinkingFailure(trial, this.#trials, (line) => this.#progress.say(line));
      this.all.push({ failure, foundAtTrial, alsoBy: [], causes: new Set([cause]) });
      this.#progress.say(`  ${cause}`);
    }
    if (harm && 'loss' in harm)
      this.#withCause(cause)?.causes.add(causeOfHarm({ loss: harm.loss }, occasion));
  }

  /**
   * A consumer that waits before it connects again looks, for a while, like one that never will. So such a failure is run
   * once more with patience, and that trial is returned if it ends otherwise. A different output is checked against a new run
   * without faults.
   */
  async confirmed(trial: Trial): Promise<Trial> {
    const { report, plan } = trial;
    const cause = causeOf(report, plan.occasion);
    const harm = report.verdict === 'fail' ? harmIn(report) : undefined;
    if (harm && 'field' in harm && !this.#withCause(cause))
      return (await this.#trials.hasDrifted(plan.count)) ? this.#trials.run(plan) : trial;
    const isStranded =
      harm && 'loss' in harm && report.losses.some((loss) => loss.cause === causes.noConsumer);
    if (!isStranded || this.#withinMs >= longestBackOffMs || this.#withCause(cause)) return trial;
    const patient = await this.#trials.run({ ...plan, withinMs: longestBackOffMs });
    return patient.report.verdict === 'fail' && causeOf(patient.report, plan.occasion) === cause
      ? trial
      : patient;
  }

  async shrinkNext(repeats: number): Promise<void> {
    const { failure } = this.all[this.#shrunk++] ?? {};
    if (failure) this.#progress.say(`Shrinking: ${failure.cause}`);
    await failure?.shrink(repeats);
  }

  #withCause(cause: string): Found | undefined {
    return this.all.find((found) => found.causes.has(cause));
  }
}
