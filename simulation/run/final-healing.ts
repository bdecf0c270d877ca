import { nowMs } from '../../base/clock.js';
import type { FaultRecord } from '../recording/manifest.js';
import type { Drain } from './drain.js';
import type { Guards } from './guards.js';
import type { HealingTurn } from './injection/fault-activation.js';
import type { Injector } from './injection/injector.js';
import type { Watch } from './watch.js';

interface HealingParts {
  guards: Pick<Guards, 'aborted' | 'disarm'>;
  injector: Pick<Injector, 'activations' | 'healInTurn' | 'heal'>;
  watch: Pick<Watch, 'tracker' | 'done' | 'refresh'>;
}

/** Faults on events that were healed together, and the lifecycles that were open then. */
interface Healed {
  records: FaultRecord[];
  openKeys: string[];
  after: NonNullable<FaultRecord['healedEarly']>;
}

/**
 * Ends a run's faults once its traffic is over. Every event should pass the faults on events, or one with a `count` would
 * hit too few. So they are healed in the turns of `HealingTurn`, with a wait for the system before each.
 *
 * For example, a `pause` keeps a backlog from a `drop`. The pause is healed first, and the drop only when the backlog has
 * passed it and all is quiet.
 */
export class FinalHealing {
  readonly #parts: HealingParts;
  readonly #healed: Healed[] = [];

  constructor(parts: HealingParts) {
    this.#parts = parts;
  }

  /**
   * Heals every fault at once, for a run whose traffic goes on. Events that one fault has held up then never meet the
   * others. So each fault on events is noted for `markEarlyHealings`, if another that can hold events up is still on.
   */
  async healAtCutoff(): Promise<void> {
    const { guards, injector, watch } = this.#parts;
    const { activations } = injector;
    const holders = activations.filter(({ planned }) => (planned.spec.holdsMs ?? 0) > 0);
    const records = activations
      .filter((each) => each.healingTurn !== 'first' && holders.some((holder) => holder !== each))
      .map(({ planned }) => planned.record);
    watch.refresh(nowMs());
    this.#healed.push({ records, openKeys: [...watch.tracker.open.keys()], after: 'duration' });
    guards.disarm();
    await injector.heal();
  }

  /** Heals every fault that may hold up a message, since what it holds must arrive while the run still watches. */
  async releaseMessages(drain: Drain): Promise<void> {
    const { guards } = this.#parts;
    await drain.backlogPassed(guards.aborted);
    await this.#heal('first');
    await this.#healAfterWait('afterBacklog', await drain.backlogPassed(guards.aborted));
  }

  /** Heals the other faults when all has been quiet for `within`. Resolves with false if `drain` runs out first. */
  async finish(drain: Drain): Promise<boolean> {
    const { injector } = this.#parts;
    const isAtRest = await drain.atRest();
    await this.#healAfterWait('atRest', isAtRest);
    await injector.heal();
    return isAtRest;
  }

  /** Marks each fault on events that was healed before some lifecycle went on to its end. Call it after the last flush. */
  markEarlyHealings(): void {
    const { watch } = this.#parts;
    watch.refresh(nowMs());
    for (const { records, openKeys, after } of this.#healed)
      if (openKeys.some((key) => watch.done.has(key)))
        for (const record of records) record.healedEarly = after;
  }

  async #healAfterWait(turn: HealingTurn, wasQuiet: boolean): Promise<void> {
    const openKeys = [...this.#parts.watch.tracker.open.keys()];
    const records = await this.#heal(turn);
    if (records.length > 0) this.#healed.push({ records, openKeys, after: wasQuiet ? 'within' : 'drain' });
  }

  #heal(turn: HealingTurn): Promise<FaultRecord[]> {
    const { guards, injector } = this.#parts;
    if (injector.activations.every(({ healingTurn }) => healingTurn === turn)) guards.disarm();
    return injector.healInTurn(turn);
  }
}
