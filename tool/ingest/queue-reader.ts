import type { Logger } from 'pino';
import { nowMs } from '../../base/clock.js';
import { lruMap } from '../../base/lru.js';
import type { Inspector } from '../../rabbitmq/client/inspector.js';
import { directReplyTo } from '../../rabbitmq/model/topology.js';
import type { QueueReading } from '../../schemas/generated.js';
import type { SystemModel } from '../model/system-model.js';

const maxQueuesEachRound = 200;
const maxRemembered = 10_000;
/** The broker logs an error for each question about an exclusive or a missing queue, so we don't repeat it at once. */
const pauseAfterRefusalMs = 20_000;
const expirySlackMs = 1000;
/** This many of a system's queues are tried, to see whether we are looking at its broker at all. */
const maxTried = 3;

/**
 * Asks the application's broker about the queues in which a message that is in doubt may be waiting, and about those whose
 * consumers are being counted.
 */
export class QueueReader {
  readonly #inspector: Pick<Inspector, 'queue'>;
  readonly #send: (reading: QueueReading) => void;
  readonly #log: Logger;
  readonly #notBeforeMs = lruMap<string, number>(maxRemembered);
  /** For each queue that has `x-expires` and no consumer, since when we have left it alone. */
  readonly #idleSinceMs = lruMap<string, number>(maxRemembered);
  /** Whether a queue of the system was found on this broker. Until one is, a queue that is missing proves nothing. */
  readonly #isFound = new WeakMap<SystemModel, boolean>();
  #isReading = false;

  constructor(inspector: Pick<Inspector, 'queue'>, send: (reading: QueueReading) => void, log: Logger) {
    this.#inspector = inspector;
    this.#send = send;
    this.#log = log;
  }

  /** Reads each wanted queue once, unless the last round is not over yet. */
  async read(models: readonly SystemModel[]): Promise<void> {
    if (this.#isReading) return;
    this.#isReading = true;
    try {
      for (const model of models) await this.#readFor(model);
    } finally {
      this.#isReading = false;
    }
  }

  async #readFor(model: SystemModel): Promise<void> {
    const { readings, queues: evidence, topology } = model.ledger;
    const askedAtMs = nowMs();
    // A run starts all of its consumers itself. On the wrong vhost, each question would be an error in the broker's log.
    const watches = model.scope.run === '' && this.#isFound.get(model) !== false;
    const wanted = [
      ...readings.wantedAt(askedAtMs),
      ...(watches ? evidence.toWatch(model.alive, topology) : []),
    ];
    if (wanted.length === 0) return;
    const consumed = new Set(
      model.liveness.heartbeats.flatMap(({ components }) => components.flatMap(({ consumes }) => consumes)),
    );
    const tried = this.#isFound.get(model)
      ? []
      : [...new Set([...consumed, ...topology.queues])].slice(0, maxTried);
    const names = [...new Set([...tried, ...wanted])]
      .filter((name) => name !== directReplyTo && askedAtMs >= (this.#notBeforeMs.get(name) ?? 0))
      .filter((name) =>
        this.#leavesFateAlone(name, consumed.has(name) ? undefined : topology.settingsOf(name).expiresMs),
      )
      .slice(0, maxQueuesEachRound);
    const queues: QueueReading['queues'] = [];
    for (const name of names) {
      const state = await this.#inspector.queue(name).catch(() => undefined);
      if (state === 'exclusive' || state?.exists) this.#isFound.set(model, true);
      if (typeof state === 'object') queues.push({ name, ...state });
      else this.#notBeforeMs.set(name, nowMs() + pauseAfterRefusalMs);
      if (typeof state === 'object' && state.exists && this.#idleSinceMs.has(name))
        this.#idleSinceMs.set(name, nowMs());
    }
    if (queues.length === 0) return;
    if (this.#isFound.get(model)) return this.#send({ ...model.scope, askedAtMs, queues });
    for (const { name } of queues) this.#notBeforeMs.set(name, nowMs() + pauseAfterRefusalMs);
    if (!this.#isFound.has(model))
      this.#log.warn(
        model.scope,
        "none of the system's queues is on this vhost: give its own with --upstream",
      );
    this.#isFound.set(model, false);
  }

  /**
   * The broker counts a question as use of a queue, and so a queue with `x-expires` would never expire. We ask about one
   * that has no consumer only when it has had the time to.
   */
  #leavesFateAlone(name: string, expiresMs: number | undefined): boolean {
    if (expiresMs === undefined) this.#idleSinceMs.delete(name);
    else if (!this.#idleSinceMs.has(name)) this.#idleSinceMs.set(name, nowMs());
    return (
      expiresMs === undefined || nowMs() - (this.#idleSinceMs.get(name) ?? 0) > expiresMs + expirySlackMs
    );
  }
}
