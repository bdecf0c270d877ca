import { crc32 } from 'node:zlib';
import type { Batcher, Identity } from '../../runtime/batcher.js';
import { nowMs, sleep, until } from '../../runtime/clock.js';
import { messageOf } from '../../schemas/errors.js';
import { Flag, followUp, observation } from '../../schemas/observation.js';
import { stampOrigin } from '../../schemas/origin.js';
import { workloadComponent } from '../../schemas/routing.js';
import type { Entry } from './entries.js';
import type { WorkloadEvent } from './events.js';

const answerTimeoutMs = 30_000;
/** An emitter that has fallen behind still lets the recorder in between its bursts. */
const maxBurst = 200;

/** Sends a workload on its schedule, and observes itself as a probe would. */
export class Emitter {
  sent = 0;
  #entry: Entry;
  #isSuspended = false;
  #isCalledOff = false;
  readonly #identity: Identity;
  readonly #batcher: Batcher;
  #unanswered = 0;
  #ownFailure: string | undefined;

  constructor(entry: Entry, identity: Identity, batcher: Batcher) {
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
    await this.#fewerThan(1, signal);
  }

  /** It then catches up with its schedule. */
  resume(entry: Entry): void {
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
      this.#send(event, dueMs);
    }
    await this.#fewerThan(1, signal);
    return (
      this.#failure && `The workload stopped after ${this.sent} of ${events.length} events: ${this.#failure}.`
    );
  }

  async #fewerThan(count: number, signal: AbortSignal): Promise<void> {
    const isThere = (): boolean => this.#unanswered < count || this.#failure !== undefined;
    if (!(await until(isThere, { timeoutMs: answerTimeoutMs, everyMs: 2, signal })))
      this.#ownFailure = `nothing was confirmed for ${answerTimeoutMs / 1000} s`;
  }

  /** Latency counts from when the event was due, so that a stalled broker can't hide its own delay. */
  #send(event: WorkloadEvent, dueMs: number): void {
    const { keys, group, exchange, routingKey } = event;
    const { run, incarnation } = this.#identity;
    const subject = this.#batcher.next;
    const component = workloadComponent;
    const { header, isBundled } = stampOrigin({ run, incarnation, number: subject, component, keys });
    const flags = Flag.root | Flag.confirming | this.#entry.flags | (isBundled ? Flag.bundled : 0);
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
      digest: crc32(event.content) | 0,
    });
    try {
      this.#entry.send(event, header, (answer) => {
        if (answer !== 'returned') this.#unanswered--;
        this.#batcher.add(followUp(row, answer, nowMs()));
      });
    } catch (error) {
      this.#ownFailure = messageOf(error);
      return;
    }
    this.#unanswered++;
    this.#batcher.add(row);
    this.sent++;
  }
}
