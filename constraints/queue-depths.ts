import { directReplyTo } from '../rabbitmq/model/topology.js';
import type { Inspector } from '../rabbitmq/client/inspector.js';
import type { Sample } from './variables.js';

const maxQueues = 200;
/**
 * The broker logs an error each time that we ask about a missing queue or another connection's exclusive queue, so
 * after such an answer we skip the queue for this many rounds.
 */
const roundsSkippedAfterRefusal = 20;

/**
 * The number of messages that wait in these queues. Queues of unknown depth are left out. Returns null if no depth
 * is known, or if there were too many queues to ask about all of them.
 */
export function totalDepth(names: Iterable<string>, queues: Sample['queues']): number | null {
  const wanted = [...new Set(names)].filter((name) => name !== directReplyTo);
  const asked = wanted.filter((name) => Object.hasOwn(queues, name));
  if (asked.length < wanted.length && Object.keys(queues).length >= maxQueues) return null;
  const depths = asked.flatMap((name) => queues[name]?.depth ?? []);
  return depths.length === 0 ? null : depths.reduce((sum, depth) => sum + depth);
}

/** Polls the broker for the depth and the number of consumers of some queues, and keeps the latest answers. */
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

  /** Asks about each of these queues once. If the previous round is not over yet, it waits for that one instead. */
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
      if (state === 'exclusive' || state?.exists === false)
        this.#roundsToSkip.set(name, roundsSkippedAfterRefusal);
      if (!state) this.#states.delete(name);
      else if (state === 'exclusive') this.#states.set(name, null);
      // A queue that has been deleted counts as empty and without consumers. A queue that never existed gives null,
      // because its name may be misspelt.
      else
        this.#states.set(
          name,
          state.exists || this.#seen.has(name) ? { depth: state.depth, consumers: state.consumers } : null,
        );
      if (this.#states.get(name)) this.#seen.add(name);
    }
  }
}
