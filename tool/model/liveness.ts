import type { Heartbeat } from '../../schemas/generated.js';
import type { OwnElements } from './elements/own-elements.js';
import { lruMap } from '../../base/lru.js';
import { type Containers, refill } from '../../base/sets.js';

export interface LivenessSettings {
  intervalMs: number;
  /** How many intervals an instance may stay silent. */
  tolerance: number;
}

type Listener = Pick<OwnElements, 'beat' | 'depart'>;

const maxDeparted = 10_000;

/** Knows which processes of a system are alive. A process is alive until it ends or its heartbeats stop. */
export class Liveness {
  readonly #listener: Listener;
  readonly #settings: LivenessSettings;
  readonly #alive = new Map<string, { heartbeat: Heartbeat; heardAtMs: number }>();
  readonly #departed = lruMap<string, true>(maxDeparted);

  constructor(listener: Listener, settings: LivenessSettings) {
    this.#listener = listener;
    this.#settings = settings;
  }

  save(): Containers {
    return { alive: this.#alive, departed: new Set(this.#departed.rkeys()) };
  }

  restore(saved: Containers): void {
    const departed = new Set<string>();
    refill<Containers>({ alive: this.#alive, departed }, saved);
    for (const incarnation of departed) this.#departed.set(incarnation, true);
  }

  get heartbeats(): Heartbeat[] {
    return [...this.#alive.values()].map(({ heartbeat }) => heartbeat);
  }

  beat(heartbeat: Heartbeat, nowMs: number): void {
    if (this.#departed.has(heartbeat.incarnation)) return;
    this.#alive.set(heartbeat.incarnation, { heartbeat, heardAtMs: nowMs });
    this.#listener.beat(heartbeat);
  }

  /** The process is known to be gone, so a heartbeat that comes late must not bring it back. */
  depart(incarnation: string): void {
    this.#departed.set(incarnation, true);
    if (this.#alive.delete(incarnation)) this.#listener.depart(incarnation, 'observation');
  }

  /** Removes the processes whose heartbeats have stopped, and returns how many there were. */
  expire(nowMs: number): number {
    const { intervalMs, tolerance } = this.#settings;
    const silent = [...this.#alive].filter(
      ([, { heartbeat, heardAtMs }]) =>
        nowMs - heardAtMs > Math.max(intervalMs, heartbeat.intervalMs) * tolerance,
    );
    for (const [incarnation] of silent) {
      this.#alive.delete(incarnation);
      this.#listener.depart(incarnation, 'expiry');
    }
    return silent.length;
  }

  /** The Tool heard no heartbeats during its own outage, so each process gets its full time again. */
  discountOutage(nowMs: number): void {
    for (const alive of this.#alive.values()) alive.heardAtMs = nowMs;
  }
}
