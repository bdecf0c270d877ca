import { lruMap } from '../../base/lru.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import type { UnseenConsumers } from './unseen-consumers.js';

/** What the broker said of some queues. Every question was put after `askedAtMs`. */
export interface QueueRound {
  askedAtMs: number;
  queues: readonly (QueueState & { name: string })[];
}

interface Reading {
  askedAtMs: number;
  state: QueueState;
  /** How many more consumers the broker counted than the live adapters report. */
  surplus: number;
}

interface WaitingRound {
  round: QueueRound;
  /** How many heartbeats it still awaits from each process. */
  awaited: Map<string, number>;
  /** How many consumers the adapters reported on each queue when the round came in. */
  reported: Map<string, number>;
}

const maxQueues = 2000;
const maxWaitingRounds = 30;
/** The first heartbeat after a round may have been on its way already. The second was sent after it. */
const heartbeatsAwaited = 2;
/** A queue is still read for this long after the last doubt about it, since doubts take turns at being judged. */
const wantedForMs = 300_000;

/**
 * What is known of the queues of a system that never stands still. A message that is in no queue, and was not seen to be
 * delivered, is lost. But a reading shows that only if three things hold:
 *
 * - The queue was read after the event last moved.
 * - Every delivery from before the reading has been reported. An adapter sends its observations before each heartbeat,
 *   so a round is used only once every live process has been heard from again.
 * - The queue was empty in two rounds in a row. In one round, a message that is being dead-lettered can slip from a
 *   queue that is read later to one that was read before.
 */
export class QueueReadings {
  /** The last two readings of each queue, the earlier one first. */
  readonly #readings = lruMap<string, readonly Reading[]>(maxQueues);
  /** When a judge last asked about each queue. */
  readonly #wantedAtMs = lruMap<string, number>(maxQueues);
  readonly #waiting: WaitingRound[] = [];
  readonly #consumers: UnseenConsumers;
  #final: ReadonlyMap<string, QueueState> | undefined;

  constructor(consumers: UnseenConsumers) {
    this.#consumers = consumers;
  }

  /** Takes the reading at the end of a run. It holds for every lifecycle, whatever becomes of the queues later. */
  finish(queues: QueueRound['queues']): void {
    this.#final = new Map(queues.map(({ name, ...state }) => [name, state]));
    this.#wantedAtMs.clear();
  }

  /** The queues that are worth reading: those in which a message that is in doubt may be waiting. */
  wantedAt(nowMs: number): string[] {
    return [...this.#wantedAtMs].flatMap(([name, atMs]) =>
      nowMs - atMs < wantedForMs && this.#since(name, atMs)?.depth !== 0 ? [name] : [],
    );
  }

  /** It is 0 for a queue that has not been read. */
  lastReadAtMs(name: string): number {
    return this.#readings.peek(name)?.at(-1)?.askedAtMs ?? 0;
  }

  take(round: QueueRound, alive: readonly string[]): void {
    if (this.#waiting.length >= maxWaitingRounds) return;
    this.#waiting.push({
      round,
      awaited: new Map(alive.map((id) => [id, heartbeatsAwaited])),
      reported: new Map(round.queues.map(({ name }) => [name, this.#consumers.reportedOn(name, alive)])),
    });
  }

  hear(incarnation: string): void {
    for (const { awaited } of this.#waiting) awaited.set(incarnation, (awaited.get(incarnation) ?? 0) - 1);
  }

  /** Puts the rounds to use that no live process keeps waiting, and returns them. */
  settle(alive: readonly string[]): QueueRound[] {
    const settled: QueueRound[] = [];
    for (let first; (first = this.#waiting[0]); this.#waiting.shift()) {
      const { round, awaited, reported } = first;
      if (alive.some((id) => (awaited.get(id) ?? 0) > 0)) break;
      settled.push(round);
      for (const { name, ...state } of round.queues) {
        const before = this.#readings.get(name)?.slice(-1) ?? [];
        // A consumer may have come or gone while the round waited.
        const known = Math.max(reported.get(name) ?? 0, this.#consumers.reportedOn(name, alive));
        const reading = { askedAtMs: round.askedAtMs, state, surplus: state.consumers - known };
        this.#readings.set(name, [...before, reading]);
        this.#consumers.take(name, reading.surplus, before[0]?.surplus ?? 0, round.askedAtMs);
      }
    }
    return settled;
  }

  /**
   * How the queue has stood since that time, or undefined if it has not been read twice since. It is read again for as
   * long as the answer may change what a judge finds.
   */
  stateSince(name: string, sinceMs: number, nowMs: number): QueueState | undefined {
    if (this.#final) return sinceMs < Infinity ? this.#final.get(name) : undefined;
    const state = this.#since(name, sinceMs);
    const hasSurplus = (this.#readings.get(name)?.at(-1)?.surplus ?? 0) > 0;
    if (state?.depth !== 0 || hasSurplus) this.#wantedAtMs.set(name, nowMs);
    return state;
  }

  #since(name: string, sinceMs: number): QueueState | undefined {
    const [earlier, later] = this.#readings.get(name) ?? [];
    if (!earlier || !later || earlier.askedAtMs < sinceMs) return undefined;
    return { ...later.state, depth: Math.max(earlier.state.depth, later.state.depth) };
  }
}
