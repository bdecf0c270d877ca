import { directReplyTo } from '../../rabbitmq/model/topology.js';
import type { Inspector } from '../../rabbitmq/client/inspector.js';
import type { Sample } from './variables.js';

const maxQueues = 200;
/** The broker logs an error for each question about a queue that is missing, or another connection's own. */
const roundsSkippedAfterRefusal = 20;

/** Of those that the broker tells of. Null if it tells of none, or if there were too many to ask about all. */
export function totalDepth(names: Iterable<string>, queues: Sample['queues']): number | null {
  const wanted = [...new Set(names)].filter((name) => name !== directReplyTo);
  const asked = wanted.filter((name) => Object.hasOwn(queues, name));
  if (asked.length < wanted.length && Object.keys(queues).length >= maxQueues) return null;
  const depths = asked.flatMap((name) => queues[name]?.depth ?? []);
  return depths.length === 0 ? null : depths.reduce((sum, depth) => sum + depth);
}

/** The latest that the broker has said of some queues. */
export class QueueDepths {
  readonly #inspector: Pick<Inspector, 'queue'>;
  readonly #states = new Map<string, Sample['queues'][string]>();
  readonly #roundsToSkip = new Map<string, number>();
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
    for (const known of [this.#states, this.#roundsToSkip, this.#seen])
      for (const name of known.keys()) if (!names.has(name)) known.delete(name);
    for (const name of [...names].slice(0, maxQueues)) {
      const rest = this.#roundsToSkip.get(name) ?? 0;
      this.#roundsToSkip.set(name, rest - 1);
      if (rest > 0) continue;
      const state = await this.#inspector.queue(name).catch(() => undefined);
      if (state === 'exclusive' || state?.exists === false) this.#roundsToSkip.set(name, roundsSkippedAfterRefusal);
      if (!state) this.#states.delete(name);
      else if (state === 'exclusive') this.#states.set(name, null);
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
