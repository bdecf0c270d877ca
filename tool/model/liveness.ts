import type { Heartbeat } from '../../schemas/generated.js';
import type { OwnElements } from './elements/own-elements.js';
import type { Containers } from '../../base/sets.js';

export interface LivenessSettings {
  intervalMs: number;
  /** How many intervals an instance may stay silent. */
  tolerance: number;
}

type Listener = Pick<OwnElements, 'beat' | 'depart'>;

const maxDeparted = 10_000;

/** Who is alive, by a system's heartbeats. */
export class Liveness {
  readonly #listener: Listener;
  readonly #settings: LivenessSettings;
  readonly #alive = new Map<string, { heartbeat: Heartbeat; heardAtMs: number }>();
  readonly #departed = new Set<string>();

  constructor(listener: Listener, settings: LivenessSettings) {
    this.#listener = listener;
    this.#settings = settings;
  }

  get containers(): Containers {
    return { alive: this.#alive, departed: this.#departed };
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
    const [oldest = incarnation] = this.#departed.add(incarnation);
    if (this.#departed.size > maxDeparted) this.#departed.delete(oldest);
    if (this.#alive.delete(incarnation)) this.#listener.depart(incarnation, 'observation');
  }

  /** Returns how many processes it removed. */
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

  /** After the Tool's own outage, the silence was ours and not theirs. */
  forgive(nowMs: number): void {
    for (const alive of this.#alive.values()) alive.heardAtMs = nowMs;
  }
}
