import { build } from 'hdr-histogram-js';
import type { Latency } from '../../recording/report.js';

const roundMs = (us: number): number => Math.round(us) / 1000;

/**
 * Collects latencies in bounded memory. Percentiles are accurate to three digits, and the mean and the maximum are
 * exact.
 */
export class LatencyMeter {
  readonly #histogram = build({ numberOfSignificantValueDigits: 3, bitBucketSize: 32 });
  #sumUs = 0;
  #maxUs = 0;

  addUs(us: number): void {
    this.#histogram.recordValue(Math.max(0, Math.round(us)));
    this.#sumUs += us;
    this.#maxUs = Math.max(this.#maxUs, us);
  }

  get sumUs(): number {
    return this.#sumUs;
  }

  get latency(): Latency | null {
    const { totalCount } = this.#histogram;
    const at = (percentile: number): number =>
      roundMs(Math.min(this.#maxUs, this.#histogram.getValueAtPercentile(percentile)));
    return totalCount === 0
      ? null
      : { mean: roundMs(this.#sumUs / totalCount), p50: at(50), p99: at(99), max: roundMs(this.#maxUs) };
  }
}
