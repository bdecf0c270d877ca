import { lruMap } from '../../base/lru.js';
import { adapterStateIn } from '../../schemas/adapter-state.js';
import type { Heartbeat } from '../../schemas/generated.js';
import type { ReportedConsumers } from './reported-consumers.js';

type Span = [fromMs: number, toMs: number];

/** What a process's last heartbeat said. */
interface LastBeat {
  atMs: number;
  /** How many of its deliveries it had settled. */
  settled: number;
  queues: ReadonlySet<string>;
}

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedFreeConsumers {
  spans: Map<string, Span[]>;
  lastBeats: Map<string, LastBeat>;
}

const maxProcesses = 10_000;
const maxQueues = 2000;
const maxSpansEach = 100;
/** Even with no prefetch limit, the broker holds messages back from a consumer that gets very many at once. */
const mostTakenAtOnce = 200;
/** A process whose heartbeats are further apart than this many intervals may have been frozen. */
const mostIntervals = 2;

/**
 * Keeps the times in which a queue had a consumer with room in its prefetch. The broker hands a message to such a consumer
 * at once, so `basic.get` can't take it. At any other time, a message that is gone may be with a program that has no
 * adapter and polls the queue, which the broker does not count as a consumer.
 */
export class FreeConsumers {
  readonly #reported: ReportedConsumers;
  readonly #lastBeats = lruMap<string, LastBeat>(maxProcesses);
  readonly #spans = lruMap<string, Span[]>(maxQueues);

  constructor(reported: ReportedConsumers) {
    this.#reported = reported;
  }

  hear({ incarnation, intervalMs, components }: Heartbeat, nowMs: number): void {
    const received = components.reduce((sum, { counts }) => sum + counts.received, 0);
    const inFlight = components.reduce((sum, { counts }) => sum + counts.inFlight, 0);
    const isStalled = components.some(({ state }) => adapterStateIn(state)?.isStalled);
    const queues = new Set(
      [...this.#reported.queuesOf(incarnation)].filter(
        (queue) => !isStalled && this.#reported.countOf(incarnation, queue) > 0,
      ),
    );
    const last = this.#lastBeats.get(incarnation);
    this.#lastBeats.set(incarnation, { atMs: nowMs, settled: received - inFlight, queues });
    if (!last || nowMs - last.atMs > mostIntervals * intervalMs) return;
    // It can't have held more than this at any one time since the last heartbeat.
    const mostHeld = received - last.settled;
    for (const queue of queues) {
      const room = Math.min(mostTakenAtOnce, this.#reported.prefetchOf(incarnation, queue));
      if (last.queues.has(queue) && mostHeld < room) this.#add(queue, [last.atMs, nowMs]);
    }
  }

  /** Whether the queue had a consumer with room for all of that time. */
  covers(queue: string, [fromMs, toMs]: Span): boolean {
    return this.#spans.peek(queue)?.some((span) => span[0] <= fromMs && span[1] >= toMs) ?? false;
  }

  save(): SavedFreeConsumers {
    return { spans: new Map([...this.#spans].reverse()), lastBeats: new Map([...this.#lastBeats].reverse()) };
  }

  restore(saved: SavedFreeConsumers | undefined): void {
    for (const [queue, spans] of saved?.spans ?? []) this.#spans.set(queue, spans);
    for (const [id, beat] of saved?.lastBeats ?? []) this.#lastBeats.set(id, beat);
  }

  #add(queue: string, [fromMs, toMs]: Span): void {
    const spans = this.#spans.get(queue) ?? [];
    const last = spans.at(-1);
    if (last && last[1] >= fromMs) [last[0], last[1]] = [Math.min(last[0], fromMs), toMs];
    else if (spans.push([fromMs, toMs]) > maxSpansEach) spans.shift();
    this.#spans.set(queue, spans);
  }
}
