import { lruMap } from '../../base/lru.js';
import type { Topology } from '../../rabbitmq/model/topology.js';
import type { Heartbeat, ObservationBatch } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { has, startOf } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import { FreeConsumers, type SavedFreeConsumers } from './free-consumers.js';
import { QueueOrder } from './queue-order.js';
import { QueueReadings } from './queue-readings.js';
import type { ConsumingProcess } from './reported-consumers.js';
import { type Sighting, UnseenConsumers } from './unseen-consumers.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedQueueEvidence {
  consumers: Map<string, ConsumingProcess>;
  sightings: Map<string, Sighting[]>;
  /** The state of an older Tool lacks it. */
  freeConsumers?: SavedFreeConsumers;
  prioritized: string[];
  retriedAtMs: Map<string, number>;
}

const maxQueues = 10_000;
const maxWatched = 100;
/** A policy may be removed, so a retry shows only for this long that there is one. */
const retryHoldsForMs = 86_400_000;

/** Gathers what a running system shows of its queues, beyond their declarations. */
export class QueueEvidence {
  readonly consumers = new UnseenConsumers();
  readonly readings = new QueueReadings(this.consumers);
  readonly freeConsumers = new FreeConsumers(this.consumers.reported);
  readonly order = new QueueOrder();
  readonly #prioritized = lruMap<string, true>(maxQueues);
  /** The queues that had no consumer when they were last read, and have not been used since. */
  readonly #idle = lruMap<string, true>(maxQueues);
  /** When a rejected message last came back to each queue as a dead letter. */
  readonly #retriedAtMs = lruMap<string, number>(maxQueues);

  /** Takes the observations of a batch that were new. */
  take({ incarnation, ending }: ObservationBatch, rows: readonly Observation[], nowMs: number): void {
    this.consumers.reported.take(incarnation, rows);
    if (ending) this.consumers.end(incarnation, nowMs);
    for (const row of rows) this.learn(row);
  }

  learn({ kind, queue, flags }: Observation): void {
    if (this.#idle.size > 0 && (kind === 'consuming' || kind === 'received')) this.#idle.delete(queue);
    if (kind === 'queueDeclared' && flags & Flag.prioritized) this.#prioritized.set(queue, true);
  }

  hear(heartbeat: Heartbeat, nowMs: number): void {
    this.readings.hear(heartbeat.incarnation);
    this.consumers.reported.hear(heartbeat);
    this.freeConsumers.hear(heartbeat, nowMs);
  }

  settle(alive: readonly string[], nowMs: number): void {
    this.consumers.noteAlive(alive, nowMs);
    for (const { name, depth, consumers } of this.readings.settle(alive).flatMap(({ queues }) => queues)) {
      if (depth === 0 || consumers > 0) this.order.forget(name);
      if (consumers === 0) this.#idle.set(name, true);
    }
  }

  /**
   * The queues whose consumers should be counted though nothing is in doubt, since one with no adapter may have left by
   * the time that something is. The broker logs a question about an exclusive queue as an error, and any question keeps
   * an idle queue from expiring, so those are left out. If there are many, those that were read longest ago come first.
   */
  toWatch(alive: readonly string[], topology: Pick<Topology, 'settingsOf' | 'isStream'>): string[] {
    const consumed = new Set(alive.flatMap((id) => [...this.consumers.reported.queuesOf(id)]));
    return [...consumed]
      .filter((queue) => {
        const { isTemporary, expiresMs } = topology.settingsOf(queue);
        return !isTemporary && expiresMs === undefined && !topology.isStream(queue) && !this.#idle.has(queue);
      })
      .sort((a, b) => this.readings.lastReadAtMs(a) - this.readings.lastReadAtMs(b))
      .slice(0, maxWatched);
  }

  isPrioritized(queue: string): boolean {
    return this.#prioritized.has(queue);
  }

  learnRetries({ deliveries }: Trail): void {
    for (const back of deliveries) {
      if (!has(back, 'deadLettered') || back.message === '') continue;
      const { queue, message } = back;
      const wasRejected = deliveries.some(
        (other) =>
          other !== back &&
          other.settled === 'rejected' &&
          other.queue === queue &&
          other.message === message,
      );
      if (wasRejected) this.#noteRetry(queue, startOf(back));
    }
  }

  /** For a Tool that follows only some keys. It has no trail of the others, so it takes the adapter's word for a retry. */
  learnRetriesOfEveryKey(rows: readonly Observation[], nowMs: number): void {
    for (const { kind, flags, queue } of rows)
      if (kind === 'received' && flags & Flag.cameBack) this.#noteRetry(queue, nowMs);
  }

  /** Whether the queue was seen to get its rejected messages back, at about that time or later. */
  retriesAt(queue: string, timeMs: number): boolean {
    return timeMs < (this.#retriedAtMs.peek(queue) ?? -Infinity) + retryHoldsForMs;
  }

  /** The readings and the order are not saved, since the next readings and judgements give them again. */
  save(): SavedQueueEvidence {
    return {
      consumers: this.consumers.reported.save(),
      sightings: this.consumers.save(),
      freeConsumers: this.freeConsumers.save(),
      prioritized: [...this.#prioritized.keys()],
      retriedAtMs: new Map(this.#retriedAtMs),
    };
  }

  restore({ consumers, sightings, freeConsumers, prioritized, retriedAtMs }: SavedQueueEvidence): void {
    this.consumers.reported.restore(consumers);
    this.consumers.restore(sightings);
    this.freeConsumers.restore(freeConsumers);
    for (const queue of prioritized) this.#prioritized.set(queue, true);
    for (const [queue, atMs] of retriedAtMs) this.#retriedAtMs.set(queue, atMs);
  }

  #noteRetry(queue: string, atMs: number): void {
    this.#retriedAtMs.set(queue, Math.max(atMs, this.#retriedAtMs.get(queue) ?? 0));
  }
}
