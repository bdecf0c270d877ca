import type { ConfirmChannel, Message } from 'amqplib';
import { messageOf } from '../../schemas/errors.js';
import { Flag } from '../../schemas/observation.js';
import { originHeader, parseOrigin } from '../../schemas/origin.js';
import type { WorkloadEvent } from './events.js';
import { textOf } from './template.js';

export type Answer = 'confirmed' | 'refused' | 'returned';

/** Where a workload goes in. */
export interface Entry {
  readonly flags: number;
  readonly maxUnanswered: number;
  /** Why it can take no more. */
  readonly failure: string | undefined;
  /** `onAnswer` is called last with `confirmed` or `refused`. */
  send(event: WorkloadEvent, origin: string, onAnswer: (answer: Answer) => void): void;
}

export class BrokerEntry implements Entry {
  readonly flags = 0;
  readonly maxUnanswered = 5000;
  failure: string | undefined;
  readonly #channel: ConfirmChannel;
  readonly #unanswered = new Map<number | undefined, (answer: Answer) => void>();

  constructor(channel: ConfirmChannel) {
    this.#channel = channel;
    channel.on('error', (error) => (this.failure = messageOf(error)));
    channel.prependListener('close', () => (this.failure ??= 'its connection closed'));
    channel.on('return', ({ properties }: Message) => {
      this.#unanswered.get(parseOrigin(properties.headers?.[originHeader])?.number)?.('returned');
    });
  }

  send(
    { exchange, routingKey, content, properties }: WorkloadEvent,
    origin: string,
    onAnswer: (answer: Answer) => void,
  ): void {
    const number = parseOrigin(origin)?.number;
    const options = {
      ...properties,
      mandatory: true,
      headers: { ...properties.headers, [originHeader]: origin },
    };
    this.#channel.publish(exchange, routingKey, content, options, (error: unknown) => {
      this.#unanswered.delete(number);
      // A closed channel fails its callbacks too, and that is no answer from the broker.
      if (!error || !this.failure) onAnswer(error ? 'refused' : 'confirmed');
    });
    this.#unanswered.set(number, onAnswer);
  }
}

const requestTimeoutMs = 20_000;

/** POSTs each event. Anything but a 2xx is a refusal. */
export class HttpEntry implements Entry {
  readonly flags = Flag.http;
  readonly maxUnanswered = 256;
  readonly failure = undefined;
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  send(
    { url = '', content, properties }: WorkloadEvent,
    _origin: string,
    onAnswer: (answer: Answer) => void,
  ): void {
    const headers = new Headers({ 'content-type': properties.contentType ?? 'text/plain' });
    for (const [name, value] of Object.entries(properties.headers)) headers.set(name, textOf(value));
    const signal = AbortSignal.any([this.#signal, AbortSignal.timeout(requestTimeoutMs)]);
    fetch(url, { method: 'POST', body: content, headers, signal, redirect: 'manual' })
      .then(async (response) => {
        await response.body?.cancel();
        return response.ok;
      })
      .then(
        (ok) => onAnswer(ok ? 'confirmed' : 'refused'),
        () => onAnswer('refused'),
      );
  }
}
