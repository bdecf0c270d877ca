import type { Latency } from './variables.js';

const windowMs = 5000;
const maxValues = 2000;

const rounded = (ms: number): number => Math.round(ms * 1000) / 1000;

/**
 * Latency statistics over the last five seconds. Of more than 2,000 values in that time, only the latest 2,000
 * count.
 */
export class RecentLatency {
  #entries: { atMs: number; ms: number }[] = [];

  add(ms: number, nowMs: number): void {
    if (this.#entries.push({ atMs: nowMs, ms }) > 2 * maxValues) this.#entries.splice(0, maxValues);
  }

  at(nowMs: number): Latency | null {
    this.#entries = this.#entries.slice(-maxValues).filter(({ atMs }) => nowMs - atMs < windowMs);
    const values = Float64Array.from(this.#entries, ({ ms }) => ms).sort();
    if (values.length === 0) return null;
    const rank = (share: number): number => rounded(values[Math.ceil(share * values.length) - 1] ?? 0);
    const mean = rounded(values.reduce((sum, ms) => sum + ms, 0) / values.length);
    return { mean, p50: rank(0.5), p99: rank(0.99), max: rank(1) };
  }
}
