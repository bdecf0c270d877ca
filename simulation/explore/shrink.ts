import type { CandidateFault } from './candidates.js';
import { causeOf } from './cause.js';
import type { Plan, Trial, Trials } from './trials.js';

type Aim = { to?: string; component?: string };

/** A failed trial, which `shrink` reduces to the fewest faults and events that still fail from the same cause. */
export class ShrinkingFailure {
  trial: Trial;
  /** How often the trial, in its present size, has been run again, and how often it failed again. */
  reproduced = { failed: 0, runs: 0 };
  isShrunk = false;
  readonly cause: string;
  readonly #trials: Trials;
  readonly #say: (line: string) => void;

  constructor(trial: Trial, trials: Trials, say: (line: string) => void) {
    this.trial = trial;
    this.cause = causeOf(trial.report, trial.plan.occasion);
    this.#trials = trials;
    this.#say = say;
  }

  /** Throws BudgetSpent if the budget ends first. `trial` is then the smallest that has failed so far. */
  async shrink(repeats: number): Promise<void> {
    const whole = this.trial;
    await this.#dropFaults();
    await this.#cutWorkload();
    this.isShrunk = true;
    await this.#repeat(repeats);
    if (this.reproduced.failed === repeats || this.trial === whole) return;
    // The small trial does not fail every time, and what was cut may be why. Keep the original if that fails more
    // often.
    const small = { trial: this.trial, reproduced: this.reproduced, isShrunk: true };
    Object.assign(this, { trial: whole, isShrunk: false });
    await this.#repeat(repeats);
    if (this.reproduced.failed <= small.reproduced.failed) Object.assign(this, small);
  }

  /**
   * Tries first without all the faults that are aimed elsewhere than at the loss, and then without each fault in turn.
   */
  async #dropFaults(): Promise<void> {
    const {
      plan: { isMinimal, faults: all },
      report,
    } = this.trial;
    if (isMinimal || all.length === 1) return;
    const isAtLoss = ({ entry }: CandidateFault): boolean =>
      (Object.values(entry) as Aim[]).some(({ to, component }) => (to ?? component) === report.losses[0]?.to);
    const aimed = all.filter(({ keys }) => keys);
    for (const gone of [aimed.filter((fault) => !isAtLoss(fault)), ...aimed.map((fault) => [fault])]) {
      const { plan } = this.trial;
      const faults = plan.faults.filter((fault) => !gone.includes(fault));
      if (faults.length === plan.faults.length || faults.length === 0) continue;
      const attempt = (): Promise<Trial | undefined> =>
        this.#attempt({ ...plan, faults }, `without ${gone.length} of its faults`);
      // Some faults only make a race likelier, so the trial may fail once without them by chance. A fault at the place
      // of the loss is dropped only if the trial fails three times without it.
      let smaller = await attempt();
      for (let more = gone.some(isAtLoss) ? 2 : 0; smaller && more > 0; more--) smaller = await attempt();
      this.trial = smaller ?? this.trial;
    }
  }

  /** Finds the fewest events that still fail. It doubles their number until a trial fails, and then bisects. */
  async #cutWorkload(): Promise<void> {
    const whole = this.trial;
    const isReached = (keys: readonly string[]): boolean =>
      whole.plan.faults.every((fault) => keys.some((key) => fault.keys?.has(key) ?? true));
    const tooFew = whole.plan.faults.some(({ isTimed }) => isTimed) ? this.#trials.tooFewForTimed : 0;
    let [passes, fails] = [Math.max(tooFew, this.#trials.keys.findIndex(isReached)), whole.plan.count ?? 0];
    while (fails - passes > 1) {
      const count =
        this.trial === whole ? Math.min(fails - 1, Math.max(1, 2 * passes)) : (passes + fails) >> 1;
      const smaller = await this.#attempt({ ...whole.plan, count }, `with ${count} of its events`);
      // Too few events can fail even without faults, as when a batch is never filled.
      if (smaller && (await this.#trials.passesWithoutFaults(count))) [this.trial, fails] = [smaller, count];
      else passes = count;
    }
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

  /** Runs the plan, and gives its trial only if it failed from the same cause. */
  async #attempt(plan: Plan, how: string): Promise<Trial | undefined> {
    const trial = await this.#trials.run(plan);
    const isSame =
      trial.report.verdict === 'fail' && causeOf(trial.report, trial.plan.occasion) === this.cause;
    this.#say(`  ${how}: ${isSame ? 'fails' : 'does not fail in the same way'}`);

    return isSame ? trial : undefined;
  }
}
