import { crc32 } from 'node:zlib';
import type { Batcher, Identity } from '../../runtime/reporting/batcher.js';
import { nowMs, sleep, until } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { writeEnvelope } from '../../rabbitmq/model/envelope.js';
import type { HeaderConditions } from '../../rabbitmq/model/header-conditions.js';
import { Flag, followUp, observation } from '../../schemas/observation.js';
import { stampOrigin } from '../../schemas/origin.js';
import { workloadComponent } from '../../schemas/routing.js';
import type { Retry } from '../scenario/workload-section.js';
import { type EntryPoint, isClientError } from './entry-points.js';
import type { WorkloadEvent } from './events.js';

const answerTimeoutMs = 30_000;
/** An emitter that has fallen behind still lets the recorder in between its bursts. */
const maxBurst = 200;

/** Sends a workload on its schedule, and observes itself as a probe would. */
export class Emitter {
  sent = 0;
  #entry: EntryPoint;
  #isSuspended = false;
  #isCalledOff = false;
  readonly #identity: Identity;
  readonly #batcher: Batcher;
  readonly #conditions: HeaderConditions;
  readonly #retry: Retry;
  /** Events with no last answer yet. One that waits to be sent again is among them. */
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

  get #failure(): string | undefined {
    return (this.#isSuspended ? undefined : this.#entry.failure) ?? this.#ownFailure;
  }

  /** Resolves when nothing is under way, so that a restart of the broker leaves no event in doubt or sent twice. */
  async suspend(signal: AbortSignal): Promise<void> {
    this.#isSuspended = true;
    await this.#until(() => this.#unanswered === this.#waiting, signal);
  }

  /** It then catches up with its schedule. */
  resume(entry: EntryPoint): void {
    this.#entry = entry;
    this.#isSuspended = false;
  }

  callOff(): void {
    this.#isCalledOff = true;
  }

  /** Resolves when every event has had its answer, or with the reason why it stopped short. */
  async emit(
    events: readonly WorkloadEvent[],
    perSecond: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { maxUnanswered } = this.#entry;
    const startMs = nowMs();
    for (const [index, event] of events.entries()) {
      const dueMs = startMs + (index * 1000) / perSecond;
      if (index % maxBurst === 0) await sleep(0, signal);
      while (dueMs > nowMs() && !this.#isCalledOff) await sleep(Math.min(dueMs - nowMs(), 100), signal);
      if (this.#unanswered >= maxUnanswered) await this.#fewerThan(maxUnanswered, signal);
      while (this.#isSuspended && !this.#isCalledOff) await sleep(10, signal);
      if (this.#failure !== undefined || this.#isCalledOff) break;
      if (!this.#send(event, dueMs, this.#retry.times, signal)) break;
      this.#unanswered++;
      this.sent++;
    }
    await this.#fewerThan(1, signal);
    return (
      this.#failure && `The workload stopped after ${this.sent} of ${events.length} events: ${this.#failure}.`
    );
  }

  #fewerThan(count: number, signal: AbortSignal): Promise<void> {
    return this.#until(() => this.#unanswered < count, signal);
  }

  /** It waits for as long as answers keep coming. */
  async #until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    const timeoutMs = answerTimeoutMs + this.#retry.after;
    while (!condition() && this.#failure === undefined) {
      const before = this.#answers;
      const hasMoved = (): boolean => condition() || this.#answers > before || this.#failure !== undefined;
      if (!(await until(hasMoved, { timeoutMs, everyMs: 2, signal })))
        this.#ownFailure = `nothing was confirmed for ${timeoutMs / 1000} s`;
    }
  }

  async #sendAgain(event: WorkloadEvent, retries: number, signal: AbortSignal): Promise<void> {
    this.#waiting++;
    await sleep(this.#retry.after, signal);
    while (this.#isSuspended && !this.#isCalledOff) await sleep(10, signal);
    this.#waiting--;
    if (this.#isCalledOff || !this.#send(event, nowMs(), retries, signal)) this.#unanswered--;
  }

  /** Whether it went out. Latency counts from when the event was due, so that a stalled broker can't hide its own delay. */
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
