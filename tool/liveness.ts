import { encode } from '../schemas/codec.js';
import type { ChangeCause, Heartbeat } from '../schemas/generated.js';
import { instanceId } from '../schemas/routing.js';
import type { Snapshot } from './snapshot.js';

export interface LivenessSettings {
  intervalMs: number;
  /** How many intervals an instance may stay silent. */
  tolerance: number;
}

interface Alive {
  heartbeat: Heartbeat;
  heardAtMs: number;
}

const maxDeparted = 10_000;

/** Keeps a system's components and instances in the snapshot in step with its heartbeats. */
export class Liveness {
  readonly #snapshot: Snapshot;
  readonly #settings: LivenessSettings;
  readonly #alive = new Map<string, Alive>();
  readonly #departed = new Set<string>();

  constructor(snapshot: Snapshot, settings: LivenessSettings) {
    this.#snapshot = snapshot;
    this.#settings = settings;
  }

  get heartbeats(): Heartbeat[] {
    return [...this.#alive.values()].map(({ heartbeat }) => heartbeat);
  }

  beat(heartbeat: Heartbeat, nowMs: number): void {
    const { incarnation, instance, adapter, host, pid } = heartbeat;
    if (this.#departed.has(incarnation)) return;
    this.#alive.set(incarnation, { heartbeat, heardAtMs: nowMs });
    for (const { name: component, consumes, state } of heartbeat.components) {
      const id = instanceId(incarnation, component);
      const isNew = !this.#snapshot.has('Instance', id);
      const element = { component, name: instance, incarnation, adapter, host, pid, consumes, state };
      this.#snapshot.derive('Instance', id, encode('Instance', element), 'heartbeat');
      if (isNew) this.#recount(component, 'heartbeat');
    }
  }

  /** The process is known to be gone, so a heartbeat that comes late must not bring it back. */
  depart(incarnation: string): void {
    const [oldest = incarnation] = this.#departed.add(incarnation);
    if (this.#departed.size > maxDeparted) this.#departed.delete(oldest);
    this.#remove(incarnation, 'observation');
  }

  /** Returns how many processes it removed. */
  expire(nowMs: number): number {
    const { intervalMs, tolerance } = this.#settings;
    const silent = [...this.#alive.values()].filter(
      ({ heartbeat, heardAtMs }) =>
        nowMs - heardAtMs > Math.max(intervalMs, heartbeat.intervalMs) * tolerance,
    );
    for (const { heartbeat } of silent) this.#remove(heartbeat.incarnation, 'expiry');
    return silent.length;
  }

  /** After the Tool's own outage, the silence was ours and not theirs. */
  forgive(nowMs: number): void {
    for (const alive of this.#alive.values()) alive.heardAtMs = nowMs;
  }

  #remove(incarnation: string, cause: ChangeCause): void {
    const components = this.#alive.get(incarnation)?.heartbeat.components ?? [];
    this.#alive.delete(incarnation);
    for (const { name } of components) {
      this.#snapshot.derive('Instance', instanceId(incarnation, name), null, cause);
      this.#recount(name, cause);
    }
  }

  #recount(name: string, cause: ChangeCause): void {
    const instances = this.heartbeats.filter(({ components }) =>
      components.some((other) => other.name === name),
    );
    this.#snapshot.derive(
      'Component',
      name,
      encode('Component', { name, instances: instances.length }),
      cause,
    );
  }
}
