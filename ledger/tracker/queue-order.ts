import { lruMap } from '../../base/lru.js';
import { endOf, type Publish, startOf } from '../fold/steps.js';

interface Arrival {
  sender: string;
  number: number;
  /** It entered the queue between these times. */
  fromMs: number;
  toMs: number;
}

/** Which of a queue's arrivals fit into its depth. */
interface Tail {
  depth: number;
  atMs: number;
  /** For each sender, its earliest arrival among those that fit. */
  firsts: Arrival[];
  /** The latest arrival that does not fit. */
  lastOut: Arrival;
}

interface Backlog {
  arrivals: Map<string, Arrival>;
  tail?: Tail | undefined;
}

const maxQueues = 100;
const maxArrivals = 200_000;
/** Two senders' clocks differ a little, and a message with no confirm may take a while to get to its queue. */
const slackMs = 1000;
const sortEveryMs = 1000;

const isBefore = (a: Arrival, b: Arrival): boolean =>
  a.sender === b.sender ? a.number < b.number : a.toMs + slackMs < b.fromMs;

const arrivalOf = (publish: Publish): Arrival => ({
  sender: publish.incarnation.id,
  number: publish.number,
  fromMs: startOf(publish),
  toMs: endOf(publish),
});

/**
 * Tells which messages a queue can still hold, though it is never empty. A queue gives up its oldest message first. So if
 * it holds 3 messages, and 3 others entered it after this one, this one has left.
 *
 * It knows only of the messages that are in doubt. Those are judged again in turn, so it fills again after a restart.
 */
export class QueueOrder {
  readonly #backlogs = lruMap<string, Backlog>(maxQueues);

  /** Notes a message that surely entered the queue before its latest readings. */
  add(queue: string, publish: Publish): void {
    let backlog = this.#backlogs.get(queue);
    if (!backlog) this.#backlogs.set(queue, (backlog = { arrivals: new Map() }));
    if (backlog.arrivals.has(publish.id)) return;
    backlog.arrivals.set(publish.id, arrivalOf(publish));
    // Knowing of fewer arrivals proves less, and nothing wrong.
    if (this.#size > maxArrivals) this.#backlogs.pop();
  }

  /** The queue has been read or emptied, so what is missing from it may have been delivered. */
  forget(queue: string): void {
    this.#backlogs.delete(queue);
  }

  /** Whether more messages entered the queue than it holds. */
  hasDropped(queue: string, depth: number): boolean {
    return (this.#backlogs.get(queue)?.arrivals.size ?? 0) > depth;
  }

  /** Whether the message has left a queue of this depth. It is `waiting` if nothing suggests that it has. */
  placeOf(queue: string, publish: Publish, depth: number, nowMs: number): 'gone' | 'unsure' | 'waiting' {
    const backlog = this.#backlogs.get(queue);
    if (!backlog || backlog.arrivals.size <= depth) return 'waiting';
    if (backlog.tail?.depth !== depth || nowMs - backlog.tail.atMs >= sortEveryMs)
      backlog.tail = cutToTail(backlog.arrivals, depth, nowMs);
    const [own, { tail }] = [arrivalOf(publish), backlog];
    if (!tail || isBefore(tail.lastOut, own)) return 'waiting';
    return tail.firsts.every((first) => isBefore(own, first)) ? 'gone' : 'unsure';
  }

  get #size(): number {
    let size = 0;
    for (const { arrivals } of this.#backlogs.values()) size += arrivals.size;
    return size;
  }
}

/** Forgets the arrivals before the last one that does not fit, since those no longer bear on any other. */
function cutToTail(arrivals: Map<string, Arrival>, depth: number, atMs: number): Tail | undefined {
  const latestFirst = [...arrivals].sort(([, a], [, b]) => b.fromMs - a.fromMs || b.number - a.number);
  for (const [id] of latestFirst.slice(depth + 1)) arrivals.delete(id);
  const firsts = new Map(latestFirst.slice(0, depth).map(([, arrival]) => [arrival.sender, arrival]));
  const [, lastOut] = latestFirst[depth] ?? [];
  return lastOut && { depth, atMs, firsts: [...firsts.values()], lastOut };
}
