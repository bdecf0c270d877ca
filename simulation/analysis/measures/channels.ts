import { Flag, type Observation } from '../../../schemas/observation.js';
import { trafficComponent } from '../../../schemas/routing.js';
import { byText } from '../../../base/sets.js';
import type { ChannelReport } from '../../recording/report.js';

/** Further channels are left out, so that the counts of those in the report stay exact. */
const maxChannels = 5000;

/** Counts the deliveries, and their bytes, on each route between two components. */
export class ChannelMeter {
  readonly #channels = new Map<string, ChannelReport>();

  take({ kind, peer: from, component: to, queue, exchange, flags, bytes }: Observation): void {
    if (kind !== 'received' || from === '' || from === trafficComponent) return;
    // A queue that the broker named gets a new name each time its consumer starts, but it is still the same channel.
    const name = `${from}\0${to}\0${queue.startsWith('amq.gen-') ? '' : queue}`;
    let channel = this.#channels.get(name);
    if (!channel && this.#channels.size < maxChannels)
      this.#channels.set(name, (channel = { from, to, queue, exchange, delivered: 0, bytes: 0 }));
    if (!channel) return;
    channel.queue = queue;
    if (flags & Flag.withheld) return;
    channel.delivered++;
    // A sum that leaves some deliveries out would pass for the whole, so there is none.
    channel.bytes = channel.bytes === null || bytes === undefined ? null : channel.bytes + bytes;
  }

  get report(): ChannelReport[] {
    return [...this.#channels].sort(([a], [b]) => byText(a, b)).map(([, channel]) => ({ ...channel }));
  }

  /** The report of a finished run, which also has each channel's rate. */
  reportOver(runTimeMs: number): ChannelReport[] {
    const rateOf = (bytes: number | null): number | null =>
      bytes === null || runTimeMs <= 0 ? null : Math.round((bytes * 1e5) / runTimeMs) / 100;
    return this.report.map((channel) => ({ ...channel, bytesPerSecond: rateOf(channel.bytes) }));
  }
}
