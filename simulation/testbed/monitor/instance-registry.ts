import type { Heartbeat } from '../../../schemas/generated.js';

const leastIntervalMs = 1000;
/** A process is silent when it has missed this many heartbeats. */
const tolerance = 3;

/** Knows which processes are alive, from the heartbeats that a run hears. */
export class InstanceRegistry {
  /** For each process, the range by which its time of day has led its monotonic clock. A wide range shows that the time of day jumped. */
  readonly clocks = new Map<string, [leastMs: number, mostMs: number]>();
  readonly #heard = new Map<string, { heartbeat: Heartbeat; atMs: number }>();
  readonly #ended = new Set<string>();

  /** Every component that has ever been heard. */
  get components(): string[] {
    return [
      ...new Set(
        [...this.#heard.values()].flatMap(({ heartbeat }) => heartbeat.components.map(({ name }) => name)),
      ),
    ];
  }

  /** Returns true for the first heartbeat of a process. */
  hear(heartbeat: Heartbeat, nowMs: number): boolean {
    const { incarnation, clockMs, sentAtMs } = heartbeat;
    const isNew = !this.#heard.has(incarnation);
    this.#heard.set(incarnation, { heartbeat, atMs: nowMs });
    const [leastMs, mostMs] = this.clocks.get(incarnation) ?? [Infinity, -Infinity];
    const aheadMs = clockMs - sentAtMs;
    if (Number.isFinite(aheadMs))
      this.clocks.set(incarnation, [Math.min(leastMs, aheadMs), Math.max(mostMs, aheadMs)]);
    return isNew;
  }

  end(incarnation: string): void {
    this.#ended.add(incarnation);
  }

  /** Forgets the processes that have been silent for longer than `silentMs`, and returns their incarnations. */
  forget(silentMs: number, nowMs: number): string[] {
    const ids = [...this.#heard].flatMap(([id, { atMs }]) => (nowMs - atMs > silentMs ? [id] : []));
    for (const id of ids) for (const known of [this.#heard, this.#ended, this.clocks]) known.delete(id);
    return ids;
  }

  /** No heartbeat reaches us while we have no broker, so after an outage each process gets its full time again. */
  restartTimeouts(nowMs: number): void {
    for (const heard of this.#heard.values()) heard.atMs = nowMs;
  }

  isSilent(incarnation: string, nowMs: number): boolean {
    const heard = this.#heard.get(incarnation);
    return (
      heard !== undefined &&
      nowMs - heard.atMs > tolerance * Math.max(leastIntervalMs, heard.heartbeat.intervalMs)
    );
  }

  alive(nowMs: number): Heartbeat[] {
    return [...this.#heard].flatMap(([id, { heartbeat }]) =>
      this.isSilent(id, nowMs) || this.#ended.has(id) ? [] : [heartbeat],
    );
  }
}
