import type { ConfirmChannel, Message } from 'amqplib';
import type { Batcher, Identity } from '../../runtime/batcher.js';
import { nowMs, sleep, until } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { Flag, followUp, type Observation, observation } from '../../schemas/observation.js';
import { originHeader, parseOrigin, stampOrigin } from '../../schemas/origin.js';
import { workloadComponent } from '../../schemas/routing.js';
import type { WorkloadEvent } from './events.js';

const maxUnconfirmed = 5000;
const confirmTimeoutMs = 30_000;
/** An emitter that has fallen behind still lets the recorder in between its bursts. */
const maxBurst = 200;

/** Publishes a workload on its schedule, and observes itself as a probe would. */
export class Emitter {
  sent = 0;
  readonly #channel: ConfirmChannel;
  readonly #identity: Identity;
  readonly #batcher: Batcher;
  readonly #unconfirmed = new Map<number, Observation>();
  #failure: string | undefined;

  constructor(channel: ConfirmChannel, identity: Identity, batcher: Batcher) {
    this.#channel = channel;
    this.#identity = identity;
    this.#batcher = batcher;
    channel.on('error', (error) => (this.#failure = messageOf(error)));
    channel.prependListener('close', () => (this.#failure ??= 'its connection closed'));
    channel.on('return', ({ properties }: Message) => {
      const row = this.#unconfirmed.get(parseOrigin(properties.headers?.[originHeader])?.number ?? -1);
      if (row) batcher.add(followUp(row, 'returned', nowMs()));
    });
  }

  /** Resolves when the broker has answered for every event, or with the reason why it stopped short. */
  async emit(
    events: readonly WorkloadEvent[],
    perSecond: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const startMs = nowMs();
    const fewerThan = async (count: number): Promise<void> => {
      const isThere = (): boolean => this.#unconfirmed.size < count || this.#failure !== undefined;
      if (!(await until(isThere, { timeoutMs: confirmTimeoutMs, everyMs: 2, signal }))) {
        this.#failure = `the broker confirmed nothing for ${confirmTimeoutMs / 1000} s`;
      }
    };
    for (const [index, event] of events.entries()) {
      const dueMs = startMs + (index * 1000) / perSecond;
      if (dueMs > nowMs() || index % maxBurst === 0) await sleep(dueMs - nowMs(), signal);
      if (this.#unconfirmed.size >= maxUnconfirmed) await fewerThan(maxUnconfirmed);
      if (this.#failure !== undefined) break;
      this.#publish(event, Math.min(dueMs, nowMs()));
    }
    await fewerThan(1);
    return (
      this.#failure && `The workload stopped after ${this.sent} of ${events.length} events: ${this.#failure}.`
    );
  }

  /** Latency counts from when the event was due, so that a stalled broker can't hide its own delay. */
  #publish({ keys, exchange, routingKey, content, properties }: WorkloadEvent, dueMs: number): void {
    const { run, incarnation } = this.#identity;
    const subject = this.#batcher.next;
    const component = workloadComponent;
    const { header, isBundled } = stampOrigin({ run, incarnation, number: subject, component, keys });
    const flags = Flag.root | Flag.confirming | (isBundled ? Flag.bundled : 0);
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
    const options = {
      ...properties,
      mandatory: true,
      headers: { ...properties.headers, [originHeader]: header },
    };
    try {
      this.#channel.publish(exchange, routingKey, content, options, (error: unknown) => {
        this.#unconfirmed.delete(subject);
        // A closed channel fails its callbacks too, and that is no answer from the broker.
        if (!error || !this.#failure)
          this.#batcher.add(followUp(row, error ? 'refused' : 'confirmed', nowMs()));
      });
    } catch (error) {
      this.#failure = messageOf(error);
      return;
    }
    this.#unconfirmed.set(subject, row);
    this.#batcher.add(row);
    this.sent++;
  }
}
