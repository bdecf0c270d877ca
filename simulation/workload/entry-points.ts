import { Flag } from '../../schemas/observation.js';
import type { WorkloadEvent } from './events.js';
import { placeholderTextOf } from '../scenario/template.js';

export type EntryPointAnswer = 'confirmed' | 'refused' | 'returned';

/** The HTTP status says that the event itself is at fault, so a client would not send it again. */
export const isClientError = (status = 0): boolean =>
  status >= 400 && status < 500 && status !== 408 && status !== 429;

/** Where a workload enters the system: a channel to the broker, or an HTTP API. */
export interface EntryPoint {
  /** Added to the flags of the observation of each publish. */
  readonly flags: number;
  readonly maxUnanswered: number;
  /** Set, to the reason, once it can take no more events. */
  readonly failure: string | undefined;
  /** How many events it has sent again by itself, because their confirm never came. */
  readonly resent: number;
  /** `onAnswer` may first be called with `returned`. Its last call has `confirmed` or `refused`. */
  send(
    event: WorkloadEvent,
    origin: string,
    onAnswer: (answer: EntryPointAnswer, status?: number) => void,
  ): void;
}

const requestTimeoutMs = 20_000;

/** Sends each event in a request. Anything but a 2xx is a refusal. */
export class HttpEntryPoint implements EntryPoint {
  readonly flags = Flag.http;
  readonly maxUnanswered = 256;
  readonly failure = undefined;
  readonly resent = 0;
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  send(
    { url = '', method = 'POST', content, properties }: WorkloadEvent,
    _origin: string,
    onAnswer: (answer: EntryPointAnswer, status?: number) => void,
  ): void {
    const headers = new Headers({ 'content-type': properties.contentType ?? 'text/plain' });
    for (const [name, value] of Object.entries(properties.headers)) {
      try {
        headers.set(name, placeholderTextOf(value));
      } catch {
        // The original error quotes the value, which may be a token.
        throw new Error(`HTTP does not allow the name or the value of the header ${name}`);
      }
    }
    // Node may collect an AbortSignal.timeout that only AbortSignal.any refers to, and it then never fires.
    const expiry = new AbortController();
    const timer = setTimeout(() => expiry.abort(), requestTimeoutMs);
    const signal = AbortSignal.any([this.#signal, expiry.signal]);
    fetch(url, { method, body: content, headers, signal, redirect: 'manual' })
      .then(async (response) => {
        await response.body?.cancel();
        return response;
      })
      .finally(() => clearTimeout(timer))
      .then(
        ({ ok, status }) => onAnswer(ok ? 'confirmed' : 'refused', status),
        () => onAnswer('refused'),
      );
  }
}
