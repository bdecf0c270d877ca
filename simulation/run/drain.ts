import { assumeAnswered, JudgingContext } from '../../ledger/context/judging-context.js';
import { nowMs, until } from '../../base/clock.js';
import { filledQueues } from './backlog.js';
import type { Injector } from './injection/injector.js';
import { listsIn, readKeyLists, storeLinesOf } from './stores/key-lists.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Watch } from './watch.js';

type DrainParts = Pick<
  Testbed,
  'scenario' | 'rules' | 'system' | 'connection' | 'monitor' | 'queues' | 'shell' | 'signal'
>;

/** Long enough for a batch of observations to arrive, and for a duplicate to follow its original. */
const quietMs = 300;
const leastPollMs = 250;
const pollsInWithin = 8;

/**
 * Waits for the system after the last event has been sent. A missing event counts as lost only when nothing has happened
 * for `within`, on the broker or in the store. Until then it may still arrive, be stored twice, or go to an error queue.
 * `lifecycle.drain` bounds the wait for a system that never comes to rest.
 */
export class Drain {
  readonly #testbed: DrainParts;
  readonly #watch: Watch;
  readonly #trafficEndMs: number;
  readonly #injector: Pick<Injector, 'changedAtMs' | 'holdsUntilMs'>;
  /** How many keys each `accepted` and `effects` command printed when it was last run, and when those numbers last changed. */
  readonly #store = { sizes: '', changedAtMs: 0, readAtMs: -Infinity };

  constructor(
    testbed: DrainParts,
    watch: Watch,
    trafficEndMs: number,
    injector: Pick<Injector, 'changedAtMs' | 'holdsUntilMs'>,
  ) {
    this.#testbed = testbed;
    this.#watch = watch;
    this.#trafficEndMs = trafficEndMs;
    this.#injector = injector;
  }

  /** Resolves with true when the backlog has passed the faults, and with false if `drain` runs out first. */
  backlogPassed(cutShort: AbortSignal): Promise<boolean> {
    return this.#until(async () => cutShort.aborted || (await this.#isAtRest()) || (await this.#isIdle()));
  }

  /** Resolves with true when all has been quiet for `within`, and with false if `drain` runs out first. */
  atRest(): Promise<boolean> {
    return this.#until(() => this.#isAtRest());
  }

  #until(condition: () => Promise<boolean>): Promise<boolean> {
    const { scenario, signal } = this.#testbed;
    const { within, drain } = scenario.lifecycle;
    const fromMs = Math.max(this.#trafficEndMs, this.#injector.changedAtMs);
    // An event may still move at the end of `drain`, and we then need another `within` to see that all is quiet.
    const timeoutMs = Math.max(fromMs + within + drain - nowMs(), 0) + 2 * quietMs;
    return until(condition, { timeoutMs, everyMs: 50, signal });
  }

  /** For how long no event has moved. It is zero while a fault, a restart or a broker outage may be holding one up. */
  #silenceMs(): number {
    const { connection, system } = this.#testbed;
    const watch = this.#watch;
    watch.refresh(nowMs());
    const changedAtMs = Math.max(
      this.#trafficEndMs,
      watch.activeAtMs,
      this.#injector.changedAtMs,
      connection.outages.at(-1)?.toMs ?? 0,
      system.heldUpUntilMs,
    );
    const heldUntilMs = watch.open > 0 ? this.#injector.holdsUntilMs(changedAtMs) : 0;
    return connection.isUp ? Math.max(0, nowMs() - Math.max(changedAtMs, heldUntilMs)) : 0;
  }

  /** Every lifecycle has succeeded, and nothing is on its way. */
  async #isIdle(): Promise<boolean> {
    if (this.#silenceMs() < quietMs || this.#watch.open > 0) return false;
    // A system with traffic of its own never has empty queues, so there it is enough that the judged events are done.
    if (this.#watch.scope.cutoffMs !== undefined) return true;
    if (this.#testbed.monitor.ledger.hasInFlight) return false;
    const { isQueued, isWaiting } = await this.#backlog();
    return !isQueued && !isWaiting;
  }

  async #isAtRest(): Promise<boolean> {
    const withinMs = Math.max(quietMs, this.#testbed.scenario.lifecycle.within);
    const store = this.#store;
    const isQuiet = (): boolean => Math.min(this.#silenceMs(), nowMs() - store.changedAtMs) >= withinMs;
    const isDue = nowMs() - store.readAtMs >= Math.max(leastPollMs, withinMs / pollsInWithin);
    if (this.#silenceMs() >= quietMs / 2 && (isDue || isQuiet())) await this.#readStore();
    const isDelayed =
      this.#watch.open > 0 && nowMs() < this.#testbed.monitor.ledger.topology.lastDueMs + quietMs;
    if (!isQuiet() || isDelayed) return false;
    // What waits in a delay queue will move again, even if it is only a second copy of an event that succeeded.
    const mayWait = this.#watch.open > 0 || this.#watch.scope.cutoffMs === undefined;
    return !(mayWait && (await this.#backlog()).isWaiting);
  }

  async #readStore(): Promise<void> {
    const [store, watch] = [this.#store, this.#watch];
    const lists = await readKeyLists(this.#testbed);
    const hasUnobserved = this.#testbed.system.fleet.workers.some(({ spec }) => spec.adapter === 'none');
    // Only this run's keys are counted. The store may also hold others, and may never stop getting more of those.
    const sizes = listsIn(lists)
      .map((list) =>
        // No message may have carried the keys of `accepted`, or of any list if components have `adapter: none`.
        (list === lists.accepted || hasUnobserved) && watch.scope.cutoffMs === undefined
          ? list.lines.length
          : storeLinesOf(list, (key) => watch.has(key)).keys.length,
      )
      .join();
    if (sizes !== store.sizes) store.changedAtMs = nowMs();
    Object.assign(store, { sizes, readAtMs: nowMs() });
  }

  /** `isQueued`: messages wait in a queue that has a consumer. `isWaiting`: messages wait in a delay queue. */
  async #backlog(): Promise<{ isQueued: boolean; isWaiting: boolean }> {
    const { monitor, rules } = this.#testbed;
    const { topology } = monitor.ledger;
    const context = new JudgingContext(monitor.ledger, rules, { answers: assumeAnswered([]) });
    const isRead = (name: string): boolean => topology.consumersOf(name).length > 0;
    // A queue may be named like a retry queue and never pass its messages on. We wait for it only while a lifecycle is open.
    const movesOn = (name: string): boolean =>
      context.isDelayQueue(name) && (this.#watch.open > 0 || context.consumersAfter(name, '').length > 0);
    const filled = await filledQueues(this.#testbed, (name) => isRead(name) || movesOn(name));
    return {
      isQueued: filled.some(({ hasConsumer }) => hasConsumer),
      isWaiting: filled.some(({ name }) => !isRead(name)),
    };
  }
}
