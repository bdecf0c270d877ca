import type { Heartbeat } from '../../../schemas/generated.js';

const leastIntervalMs = 1000;
const tolerance = 3;

/** Who is alive, by the heartbeats that a run hears. */
export class InstanceRegistry {
  /** For each process, the least and the most that its time of day has been ahead of the clock of its observations. */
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

  /** Returns whether it is news that the process is there. */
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

  /** Returns the processes that have been silent this long, and knows them no more. */
  forget(silentMs: number, nowMs: number): string[] {
    const ids = [...this.#heard].flatMap(([id, { atMs }]) => (nowMs - atMs > silentMs ? [id] : []));
    for (const id of ids) for (const known of [this.#heard, this.#ended, this.clocks]) known.delete(id);
    return ids;
  }

  /** After our own outage, the silence was ours and not theirs. */
  forgive(nowMs: number): void {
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
