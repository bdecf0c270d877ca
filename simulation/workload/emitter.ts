import type { Batcher, Identity } from '../../runtime/batcher.js';
import { nowMs, sleep, until } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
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
  readonly #entry: Entry;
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
    return this.#entry.failure ?? this.#ownFailure;
  }

  /** Resolves when every event has had its answer, or with the reason why it stopped short. */
  async emit(
    events: readonly WorkloadEvent[],
    perSecond: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { maxUnanswered } = this.#entry;
    const startMs = nowMs();
    const fewerThan = async (count: number): Promise<void> => {
      const isThere = (): boolean => this.#unanswered < count || this.#failure !== undefined;
      if (!(await until(isThere, { timeoutMs: answerTimeoutMs, everyMs: 2, signal }))) {
        this.#ownFailure = `nothing was confirmed for ${answerTimeoutMs / 1000} s`;
      }
    };
    for (const [index, event] of events.entries()) {
      const dueMs = startMs + (index * 1000) / perSecond;
      if (dueMs > nowMs() || index % maxBurst === 0) await sleep(dueMs - nowMs(), signal);
      if (this.#unanswered >= maxUnanswered) await fewerThan(maxUnanswered);
      if (this.#failure !== undefined) break;
      this.#send(event, Math.min(dueMs, nowMs()));
    }
    await fewerThan(1);
    return (
      this.#failure && `The workload stopped after ${this.sent} of ${events.length} events: ${this.#failure}.`
    );
  }

  /** Latency counts from when the event was due, so that a stalled broker can't hide its own delay. */
  #send(event: WorkloadEvent, dueMs: number): void {
    const { keys, exchange, routingKey } = event;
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
