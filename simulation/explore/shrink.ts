import { causeOf } from './cause.js';
import type { Plan, Trial, Trials } from './trials.js';

type Aim = { to?: string; component?: string };

/** A failure, as small as it has been made so far. */
export class Failure {
  trial: Trial;
  /** Of the runs since it was last made smaller. */
  reproduced = { failed: 0, runs: 0 };
  isShrunk = false;
  readonly cause: string;
  readonly #trials: Trials;
  readonly #say: (line: string) => void;

  constructor(trial: Trial, trials: Trials, say: (line: string) => void) {
    this.trial = trial;
    this.cause = causeOf(trial.report);
    this.#trials = trials;
    this.#say = say;
  }

  /** Throws OutOfTime, and then stands as it is. */
  async shrink(repeats: number): Promise<void> {
    await this.#dropFaults();
    const whole = this.trial;
    await this.#cutWorkload();
    this.isShrunk = true;
    await this.#repeat(repeats);
    if (this.reproduced.failed < repeats && this.trial !== whole) {
      // A few more events may be what makes it dependable.
      const small = { trial: this.trial, reproduced: this.reproduced };
      this.trial = whole;
      await this.#repeat(repeats);
      if (this.reproduced.failed <= small.reproduced.failed) Object.assign(this, small);
      this.#trials.discard(this.trial === whole ? small.trial : whole);
    } else if (this.trial !== whole) this.#trials.discard(whole);
  }

  /** First all that are away from the loss, and then one by one. */
  async #dropFaults(): Promise<void> {
    const aimed = (): Plan['blows'] => this.trial.plan.blows.filter(({ keys }) => keys);
    if (this.trial.plan.isLeast || this.trial.plan.blows.length === 1) return;
    const hurt = this.trial.report.losses[0]?.to;
    const isAtLoss = ({ entry }: Plan['blows'][number]): boolean =>
      Object.values(entry).some((fault) => [(fault as Aim).to, (fault as Aim).component].includes(hurt));
    for (const gone of [aimed().filter((blow) => !isAtLoss(blow)), ...aimed().map((blow) => [blow])]) {
      const { plan } = this.trial;
      const blows = plan.blows.filter((blow) => !gone.includes(blow));
      const smaller =
        blows.length < plan.blows.length &&
        (await this.#attempt({ ...plan, blows }, `without ${gone.length} of its faults`));
      if (smaller) this.#trials.discard(this.trial);
      if (smaller) this.trial = smaller;
    }
  }

  /** Doubles the events until it fails, and then halves the gap. */
  async #cutWorkload(): Promise<void> {
    const whole = this.trial;
    const isReached = (keys: readonly string[]): boolean =>
      whole.plan.blows.every((blow) => keys.some((key) => blow.keys?.has(key) ?? true));
    let [passes, fails] = [Math.max(0, this.#trials.keys.findIndex(isReached)), whole.plan.count ?? 0];
    while (fails - passes > 1) {
      const count =
        this.trial === whole ? Math.min(fails - 1, Math.max(1, 2 * passes)) : (passes + fails) >> 1;
      const smaller = await this.#attempt({ ...whole.plan, count }, `with ${count} of its events`);
      // Too few events can fail by themselves, as when a batch is never filled.
      if (smaller && (await this.#passesUnharmed(count))) {
        if (this.trial !== whole) this.#trials.discard(this.trial);
        [this.trial, fails] = [smaller, count];
      } else {
        if (smaller) this.#trials.discard(smaller);
        passes = count;
      }
    }
  }

  async #passesUnharmed(count: number): Promise<boolean> {
    const trial = await this.#trials.run({ name: 'no fault', blows: [], together: false, count });
    this.#trials.discard(trial);
    return trial.report.verdict === 'pass';
  }

  async #repeat(times: number): Promise<void> {
    this.reproduced = { failed: 0, runs: 0 };
    while (this.reproduced.runs < times) {
      const again = await this.#attempt(this.trial.plan, 'again');
      if (again) this.#trials.discard(again);
      this.reproduced = {
        failed: this.reproduced.failed + Number(again !== undefined),
        runs: this.reproduced.runs + 1,
      };
    }
  }

  /** Gives the trial if it failed in the same way. */
  async #attempt(plan: Plan, how: string): Promise<Trial | undefined> {
    const trial = await this.#trials.run(plan);
    const isSame = trial.report.verdict === 'fail' && causeOf(trial.report) === this.cause;
    this.#say(`  ${how}: ${isSame ? 'fails' : 'does not fail so'}`);
    if (!isSame) this.#trials.discard(trial);
    return isSame ? trial : undefined;
  }
}
