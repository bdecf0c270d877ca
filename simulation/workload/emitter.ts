import { crc32 } from 'node:zlib';
import type { Batcher, Identity } from '../../reporting/batcher.js';
import { nowMs, sleep, until } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { writeEnvelope } from '../../rabbitmq/model/envelope.js';
import type { HeaderConditions } from '../../rabbitmq/model/header-conditions.js';
import { Flag, followUp, observation } from '../../schemas/observation.js';
import { stampOrigin } from '../../schemas/origin.js';
import { workloadComponent } from '../../schemas/routing.js';
import type { Retry } from '../scenario/workload-section.js';
import { type EntryPoint, isClientError } from './entry-points.js';
import type { EventSequence } from './event-store.js';
import type { WorkloadEvent } from './events.js';

const answerTimeoutMs = 30_000;
/** An emitter that has fallen behind its schedule yields after this many events, so that the run can go on recording. */
const maxBurst = 200;

/** Resolves when the event after this one may be sent, or with the reason why none may. */
export type AwaitTurn = (previous: WorkloadEvent) => Promise<string | undefined>;

/** Sends a workload's events at their rate. It reports each publish and each answer as an observation, as an adapter would. */
export class Emitter {
  sent = 0;
  /** Set if each event has to wait for the one before it. */
  awaitTurn: AwaitTurn | undefined;
  /** Until when a fault may be holding the answers up. The time until then does not count against the entry point. */
  heldUntilMs = (): number => 0;
  /** Set if the last tenth of the events has to wait for something. Their schedule then goes on from there. */
  beforeLastTenth: (() => Promise<void>) | undefined;
  #previous: WorkloadEvent | undefined;
  readonly #entry: EntryPoint;
  #isSuspended = false;
  #isCancelled = false;
  readonly #identity: Identity;
  readonly #batcher: Batcher;
  readonly #conditions: HeaderConditions;
  readonly #retry: Retry;
  /** How many events have had no final answer yet. That includes the `#waiting` ones, which wait to be retried. */
  #unanswered = 0;
  #waiting = 0;
  #answers = 0;
  #ownFailure: string | undefined;

  constructor(
    entry: EntryPoint,
    identity: Identity,
    batcher: Batcher,
    conditions: HeaderConditions,
    retry: Retry = { times: 0, after: 0 },
  ) {
    this.#conditions = conditions;
    this.#retry = retry;
    this.#entry = entry;
    this.#identity = identity;
    this.#batcher = batcher;
  }

  /** How many events were sent again for want of a confirm, and so may have got in twice. */
  get resent(): number {
    return this.#entry.resent;
  }

  get #failure(): string | undefined {
    return this.#entry.failure ?? this.#ownFailure;
  }

  /** Resolves when nothing is under way, so that a restart of the broker leaves no event in doubt or sent twice. */
  async suspend(signal: AbortSignal): Promise<void> {
    this.#isSuspended = true;
    await this.#until(() => this.#unanswered === this.#waiting, signal);
  }

  /** Goes on, and catches up with the schedule. */
  resume(): void {
    this.#isSuspended = false;
  }

  cancel(): void {
    this.#isCancelled = true;
  }

  /** Resolves when every event has had its answer, or with the reason why it stopped short. */
  async emit(events: EventSequence, perSecond: number, signal: AbortSignal): Promise<string | undefined> {
    const { maxUnanswered } = this.#entry;
    let startMs = nowMs();
    let index = 0;
    for (const event of events) {
      if (this.beforeLastTenth && index === Math.floor(0.9 * events.length)) {
        const pausedAtMs = nowMs();
        await this.beforeLastTenth();
        startMs += nowMs() - pausedAtMs;
      }
      if (this.awaitTurn && this.#previous && this.#failure === undefined && !this.#isCancelled)
        this.#ownFailure = await this.awaitTurn(this.#previous);
      const dueMs = Math.max(startMs + (index * 1000) / perSecond, this.awaitTurn ? nowMs() : 0);
      if (index % maxBurst === 0) await sleep(0, signal);
      while (dueMs > nowMs() && !this.#isCancelled) await sleep(Math.min(dueMs - nowMs(), 100), signal);
      if (this.#unanswered >= maxUnanswered) await this.#fewerThan(maxUnanswered, signal);
      while (this.#isSuspended && !this.#isCancelled) await sleep(10, signal);
      if (this.#failure !== undefined || this.#isCancelled) break;
      if (!this.#send(event, dueMs, this.#retry.times, signal)) break;
      this.#previous = event;
      this.#unanswered++;
      this.sent++;
      index++;
    }
    await this.#fewerThan(1, signal);
    return (
      this.#failure && `The workload stopped after ${this.sent} of ${events.length} events: ${this.#failure}.`
    );
  }

  #fewerThan(count: number, signal: AbortSignal): Promise<void> {
    return this.#until(() => this.#unanswered < count, signal);
  }

  /** Waits until the condition holds. The timeout starts again with each answer, so only a broker that has gone silent ends it. */
  async #until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    const timeoutMs = answerTimeoutMs + this.#retry.after;
    while (!condition() && this.#failure === undefined) {
      const before = this.#answers;
      const hasMoved = (): boolean => condition() || this.#answers > before || this.#failure !== undefined;
      if (
        !(await until(hasMoved, { timeoutMs, everyMs: 2, signal })) &&
        nowMs() > this.heldUntilMs() + timeoutMs
      )
        this.#ownFailure = `nothing was confirmed for ${timeoutMs / 1000} s`;
    }
  }

  async #sendAgain(event: WorkloadEvent, retries: number, signal: AbortSignal): Promise<void> {
    this.#waiting++;
    await sleep(this.#retry.after, signal);
    while (this.#isSuspended && !this.#isCancelled) await sleep(10, signal);
    this.#waiting--;
    if (this.#isCancelled || !this.#send(event, nowMs(), retries, signal)) this.#unanswered--;
  }

  /** Returns whether the event went out. Latency counts from when the event was due, so that a stalled broker can't hide its own delay. */
  #send(event: WorkloadEvent, dueMs: number, retries: number, signal: AbortSignal): boolean {
    const { keys, group, exchange, routingKey } = event;
    const { run, incarnation } = this.#identity;
    const subject = this.#batcher.next;
    const component = workloadComponent;
    const { header, isBundled } = stampOrigin({ run, incarnation, number: subject, component, keys });
    const envelope = writeEnvelope(exchange, event.properties, this.#conditions);
    const flags =
      envelope.flags | Flag.root | Flag.confirming | this.#entry.flags | (isBundled ? Flag.bundled : 0);
    const row = observation({
      kind: 'sent',
      subject,
      timeMs: dueMs,
      component,
      exchange,
      routingKey,
      flags,
      keys,
      group,
      detail: envelope.detail,
      digest: crc32(event.content) | 0,
    });
    try {
      this.#entry.send(event, header, (answer, status) => {
        this.#answers++;
        const detail = answer === 'refused' && status !== undefined ? { detail: String(status) } : undefined;
        this.#batcher.add(Object.assign(followUp(row, answer, nowMs()), detail));
        // It fails only when the run is interrupted, which `emit` reports.
        if (answer === 'refused' && retries > 0 && !isClientError(status))
          this.#sendAgain(event, retries - 1, signal).catch(() => {});
        else if (answer !== 'returned') this.#unanswered--;
      });
    } catch (error) {
      this.#ownFailure = messageOf(error);
      return false;
    }
    this.#batcher.add(row);
    return true;
  }
}
