import type { Ledger } from '../../../ledger/fold/ledger.js';
import { nowMs } from '../../../base/clock.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import type { QueueState } from '../../../rabbitmq/model/topology.js';
import type { Monitor } from '../monitor/monitor.js';

const maxQueuesInspected = 2000;
const expirySlackMs = 500;

/** The broker won't tell the depth of an exclusive queue. We take it to be empty unless its consumer has unacked messages. */
function exclusiveState(queue: string, { incarnations, topology }: Ledger): QueueState {
  const owners = [...incarnations.values()].filter(
    ({ ending, components }) => !ending && topology.consumersOf(queue).some((owner) => components.has(owner)),
  );
  return { exists: true, consumers: 1, depth: Number(owners.some(({ inFlight }) => inFlight > 0)) };
}

/**
 * Asks the broker about queues without changing their fate. The question is a passive declare, which the broker
 * counts as use of a queue that has `x-expires`. Asked four times a second, such a queue would never expire, and a
 * loss would be hidden. So once it is found to have no consumer, it is left alone until the application uses it.
 */
export class QueueAsker {
  readonly #inspector: Pick<Inspector, 'queue'>;
  readonly #ledger: Ledger;
  readonly #signal: AbortSignal;
  #isRunOver = false;
  /** The last answer about each queue that is being left alone. */
  readonly #leftAlone = new Map<string, QueueState>();

  constructor(inspector: Pick<Inspector, 'queue'>, monitor: Monitor, signal: AbortSignal) {
    this.#signal = signal;
    this.#inspector = inspector;
    this.#ledger = monitor.ledger;
    monitor.on('observations', (rows) => {
      if (this.#leftAlone.size === 0) return;
      for (const { kind, queue } of rows)
        if (kind === 'received' || kind === 'consuming') this.#leftAlone.delete(queue);
    });
  }

  /** Once the run is over, keeping a queue alive does no harm, so every queue may be asked about. */
  allowAllQueues(): void {
    this.#isRunOver = true;
  }

  async queue(name: string): Promise<QueueState | 'exclusive'> {
    if (this.#isLeftAlone(name)) return this.#leftAlone.get(name) ?? { exists: true, depth: 0, consumers: 0 };
    const state = await this.#inspector.queue(name);
    const canExpire = this.#ledger.topology.settingsOf(name).expiresMs !== undefined;
    if (canExpire && state !== 'exclusive' && state.consumers === 0) this.#leftAlone.set(name, state);
    return state;
  }

  /** A queue that the broker gave no answer about is left out. The judge then assumes that it may hold any message. */
  async states(names: Iterable<string>): Promise<Map<string, QueueState>> {
    const states = new Map<string, QueueState>();
    for (const name of [...names].slice(0, maxQueuesInspected)) {
      const state = this.#isLeftAlone(name)
        ? this.#estimate(name)
        : await this.queue(name).catch(() => undefined);
      this.#signal.throwIfAborted();
      if (state) states.set(name, state === 'exclusive' ? exclusiveState(name, this.#ledger) : state);
    }
    return states;
  }

  #isLeftAlone(name: string): boolean {
    const { topology } = this.#ledger;
    if (this.#isRunOver || topology.settingsOf(name).expiresMs === undefined) return false;
    return this.#leftAlone.has(name) || topology.consumersOf(name).length === 0;
  }

  /** A queue that is left alone counts as non-empty until its message TTL or its expiry has passed since the last traffic. */
  #estimate(name: string): QueueState {
    const { topology, incarnations } = this.#ledger;
    const { ttlMs = Infinity, expiresMs = Infinity } = topology.settingsOf(name);
    const lastMs = Math.max(...[...incarnations.values()].map((each) => each.corrected(each.lastTrafficMs)));
    const emptyAtMs = lastMs + Math.min(ttlMs, expiresMs) + expirySlackMs;
    return { exists: true, depth: Number(nowMs() < emptyAtMs), consumers: 0 };
  }
}
