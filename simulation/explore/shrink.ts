import type { CandidateFault } from './candidates.js';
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
    const whole = this.trial;
    await this.#dropFaults();
    await this.#cutWorkload();
    this.isShrunk = true;
    await this.#repeat(repeats);
    if (this.reproduced.failed === repeats || this.trial === whole) return;
    // What was cut may be what made it dependable.
    const small = { trial: this.trial, reproduced: this.reproduced, isShrunk: true };
    Object.assign(this, { trial: whole, isShrunk: false });
    await this.#repeat(repeats);
    if (this.reproduced.failed <= small.reproduced.failed) Object.assign(this, small);
  }

  /** First all that are away from the loss, and then one by one. */
  async #dropFaults(): Promise<void> {
    const {
      plan: { isLeast, blows: all },
      report,
    } = this.trial;
    if (isLeast || all.length === 1) return;
    const isAtLoss = ({ entry }: CandidateFault): boolean =>
      (Object.values(entry) as Aim[]).some(({ to, component }) => (to ?? component) === report.losses[0]?.to);
    const aimed = all.filter(({ keys }) => keys);
    for (const gone of [aimed.filter((blow) => !isAtLoss(blow)), ...aimed.map((blow) => [blow])]) {
      const { plan } = this.trial;
      const blows = plan.blows.filter((blow) => !gone.includes(blow));
      if (blows.length === plan.blows.length || blows.length === 0) continue;
      const attempt = (): Promise<Trial | undefined> =>
        this.#attempt({ ...plan, blows }, `without ${gone.length} of its faults`);
      // A fault that only widens a window can be missed by luck.
      let smaller = await attempt();
      for (let more = gone.some(isAtLoss) ? 2 : 0; smaller && more > 0; more--) smaller = await attempt();
      this.trial = smaller ?? this.trial;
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
      if (smaller && (await this.#passesUnharmed(count))) [this.trial, fails] = [smaller, count];
      else passes = count;
    }
  }

  async #passesUnharmed(count: number): Promise<boolean> {
    const trial = await this.#trials.run({ name: 'no fault', blows: [], together: false, count });
    return trial.report.verdict === 'pass';
  }

  async #repeat(times: number): Promise<void> {
    this.reproduced = { failed: 0, runs: 0 };
    while (this.reproduced.runs < times) {
      const again = await this.#attempt(this.trial.plan, 'again');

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

    return isSame ? trial : undefined;
  }
}
