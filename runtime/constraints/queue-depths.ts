import { directReplyTo } from '../../schemas/topology.js';
import type { Inspector } from '../inspector.js';
import type { Sample } from './variables.js';

const maxQueues = 200;
/** The broker logs an error for each question about a queue that is missing, or another connection's own. */
const restAfterRefusal = 20;

/** The latest that the broker has said of some queues. */
export class QueueDepths {
  readonly #inspector: Pick<Inspector, 'queue'>;
  readonly #states = new Map<string, Sample['queues'][string]>();
  readonly #resting = new Map<string, number>();
  readonly #seen = new Set<string>();
  #round: Promise<void> | undefined;

  constructor(inspector: Pick<Inspector, 'queue'>) {
    this.#inspector = inspector;
  }

  get latest(): Sample['queues'] {
    return Object.fromEntries(this.#states);
  }

  /** Joins a round that is still going on. */
  refresh(names: Iterable<string>): Promise<void> {
    return (this.#round ??= this.#ask(new Set(names)).finally(() => (this.#round = undefined)));
  }

  async #ask(names: Set<string>): Promise<void> {
    names.delete(directReplyTo);
    for (const known of [this.#states, this.#resting, this.#seen])
      for (const name of known.keys()) if (!names.has(name)) known.delete(name);
    for (const name of [...names].slice(0, maxQueues)) {
      const rest = this.#resting.get(name) ?? 0;
      this.#resting.set(name, rest - 1);
      if (rest > 0) continue;
      const state = await this.#inspector.queue(name).catch(() => undefined);
      if (state === 'exclusive' || state?.exists === false) this.#resting.set(name, restAfterRefusal);
      if (!state || state === 'exclusive') this.#states.delete(name);
      // One that was there and is gone has lost its consumers. One that never was may be a slip of the pen.
      else
        this.#states.set(
          name,
          state.exists || this.#seen.has(name) ? { depth: state.depth, consumers: state.consumers } : null,
        );
      if (this.#states.get(name)) this.#seen.add(name);
    }
  }
}
