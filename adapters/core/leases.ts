import { staleRefusal } from '../../schemas/routing.js';
import { lruMap } from '../../base/lru.js';

export interface LeasedCommand {
  id: string;
  issuedAtMs: number;
  leaseMs: number;
}

const maxRemembered = 10_000;

/** Tells a live command from one that is stale, replayed or already healed. Its times are wall-clock times. */
export class Leases {
  readonly #startedAtMs: number;
  /** For each id, when its latest command was issued, or Infinity once it has been healed. */
  readonly #latest = lruMap<string, number>(maxRemembered);

  constructor(startedAtMs: number) {
    this.#startedAtMs = startedAtMs;
  }

  /**
   * Returns how many milliseconds of the lease are left, or the reason why the command is refused. Returns undefined
   * for a replay, which gets no answer.
   */
  grant({ id, issuedAtMs, leaseMs }: LeasedCommand, nowMs: number): number | string | undefined {
    if (issuedAtMs <= (this.#latest.peek(id) ?? -Infinity)) return undefined;
    const ageMs = Math.max(0, nowMs - issuedAtMs);
    if (!(ageMs < leaseMs))
      return `${staleRefusal}: by this machine's clock it is ${Math.round(ageMs / 1000)} s old`;
    // A command from before this process started may have been healed since. If it is still live, it will be renewed.
    if (issuedAtMs < this.#startedAtMs) return undefined;
    this.#latest.set(id, issuedAtMs);
    return leaseMs - ageMs;
  }

  end(id: string): void {
    this.#latest.set(id, Infinity);
  }
}
