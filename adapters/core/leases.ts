import { staleRefusal } from '../../schemas/routing.js';
import { boundedMap } from './bounded.js';

export interface Leased {
  id: string;
  issuedAtMs: number;
  leaseMs: number;
}

const maxRemembered = 10_000;

/** Tells a live command from one that is stale, replayed, or already ended. Its times are those of the day. */
export class Leases {
  readonly #startedAtMs: number;
  /** By id, when the latest command was issued. Infinity once it is healed. */
  readonly #latest = boundedMap<number>(maxRemembered);

  constructor(startedAtMs: number) {
    this.#startedAtMs = startedAtMs;
  }

  /** How long the command holds from now, or why it is refused. Undefined for a replay, which gets no answer. */
  grant({ id, issuedAtMs, leaseMs }: Leased, nowMs: number): number | string | undefined {
    if (issuedAtMs <= (this.#latest.peek(id) ?? -Infinity)) return undefined;
    const ageMs = Math.max(0, nowMs - issuedAtMs);
    if (!(ageMs < leaseMs))
      return `${staleRefusal}: by this machine's clock it is ${Math.round(ageMs / 1000)} s old`;
    // It may have been healed before we were there to hear it. If it is live, a renewal follows.
    if (issuedAtMs < this.#startedAtMs) return undefined;
    this.#latest.set(id, issuedAtMs);
    return leaseMs - ageMs;
  }

  end(id: string): void {
    this.#latest.set(id, Infinity);
  }
}
