import { lruMap } from '../../base/lru.js';
import { ReportedConsumers } from './reported-consumers.js';

/** A time in which a queue had consumers that no live adapter reported. The Tool stores this, so the names must stay. */
export interface Sighting {
  count: number;
  /** When they were last there, or when they were first seen to be gone. */
  untilMs: number;
  isOver: boolean;
  /** The processes that had fallen silent, and so may have been among them, each with its number of consumers. */
  silent: Map<string, number>;
}

const maxQueues = 2000;
const maxSightingsEach = 10;
const maxSilent = 100;
/** A queue is not read for ever, so a sighting may never be seen to end. */
const presentForMs = 60_000;

/**
 * Notices when the broker counts more consumers on a queue than the live adapters report. The others have no adapter, or
 * are frozen, or their adapter is cut off. A message that is gone from that queue may be with one of them, so it is not
 * known to be lost. That stays so after they have left, unless they turn out to be processes that report again.
 */
export class UnseenConsumers {
  readonly reported = new ReportedConsumers();
  readonly #sightings = lruMap<string, Sighting[]>(maxQueues);
  /** When a consumer of each queue last came back from a silence. */
  readonly #resumedAtMs = lruMap<string, number>(maxQueues);
  #alive: ReadonlySet<string> = new Set();

  /** How many consumers these processes report on the queue. */
  reportedOn(queue: string, alive: readonly string[]): number {
    return alive.reduce((sum, id) => sum + this.reported.countOf(id, queue), 0);
  }

  /** The latest sighting of consumers that may have taken a message which was sent to the queue at that time. */
  since(queue: string, sentMs: number): Sighting | undefined {
    return this.#sightings.get(queue)?.findLast(({ count, untilMs }) => count > 0 && untilMs >= sentMs);
  }

  /** The queues that had such consumers when they were last read, each with their number. */
  presentAt(nowMs: number): [queue: string, count: number][] {
    return [...this.#sightings].flatMap(([queue, sightings]): [string, number][] => {
      const last = sightings.at(-1);
      const isPresent = last && !last.isOver && last.count > 0 && nowMs - last.untilMs < presentForMs;
      return isPresent ? [[queue, last.count]] : [];
    });
  }

  /** A process that wakes has yet to read its socket, so an earlier reading of its queue says nothing. */
  resumedAtMs(queue: string): number {
    return this.#resumedAtMs.peek(queue) ?? -Infinity;
  }

  /**
   * Takes in how many consumers too many the broker counted, in this reading and in the one before. A single reading
   * may have fallen between a consumer's start or end and the report of it.
   */
  take(queue: string, surplus: number, surplusBefore: number, askedAtMs: number): void {
    const sightings = this.#sightings.get(queue) ?? [];
    const count = Math.min(surplus, surplusBefore);
    const last = sightings.at(-1);
    if (last && !last.isOver) {
      last.untilMs = askedAtMs;
      last.isOver = surplus <= 0 || (count > 0 && count !== last.count);
      if (!last.isOver) return;
    }
    if (count <= 0) return;
    const silent = this.reported.on(queue).filter(([id]) => !this.#alive.has(id));
    sightings.push({ count, untilMs: askedAtMs, isOver: false, silent: new Map(silent.slice(0, maxSilent)) });
    // The next one then stands for the oldest too, so no process that comes back may clear it.
    if (sightings.length > maxSightingsEach && sightings.shift()?.count && sightings[0])
      sightings[0] = { ...sightings[0], count: 1, silent: new Map() };
    this.#sightings.set(queue, sightings);
  }

  /** Takes in which processes are alive. One that is back explains the consumers that it had while it was silent. */
  noteAlive(alive: readonly string[], nowMs: number): void {
    for (const id of alive) if (!this.#alive.has(id)) this.#resume(id, nowMs);
    this.#alive = new Set(alive);
  }

  /** The process has said that it ended, so it has reported all that it took. */
  end(incarnation: string, nowMs: number): void {
    if (!this.#alive.has(incarnation)) this.#resume(incarnation, nowMs);
    this.reported.end(incarnation);
  }

  save(): Map<string, Sighting[]> {
    return new Map([...this.#sightings].reverse());
  }

  restore(saved: ReadonlyMap<string, Sighting[]>): void {
    for (const [queue, sightings] of saved) this.#sightings.set(queue, sightings);
  }

  #resume(incarnation: string, nowMs: number): void {
    for (const queue of this.reported.queuesOf(incarnation)) {
      for (const sighting of this.#sightings.peek(queue) ?? []) {
        const own = sighting.silent.get(incarnation);
        if (own === undefined) continue;
        sighting.silent.delete(incarnation);
        sighting.count = Math.max(0, sighting.count - own);
        this.#resumedAtMs.set(queue, nowMs);
      }
    }
  }
}
