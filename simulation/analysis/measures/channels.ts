import { Flag, type Observation } from '../../../schemas/observation.js';
import { trafficComponent } from '../../../schemas/routing.js';
import { byText } from '../../../base/sets.js';
import type { ChannelReport } from '../../recording/report.js';

/** Further channels are left out, so that the counts of those in the report stay exact. */
const maxChannels = 5000;

/** Counts the deliveries on each route between two components. */
export class ChannelMeter {
  readonly #channels = new Map<string, ChannelReport>();

  take({ kind, peer: from, component: to, queue, exchange, flags }: Observation): void {
    if (kind !== 'received' || from === '' || from === trafficComponent) return;
    // A queue that the broker named gets a new name each time its consumer starts, but it is still the same channel.
    const name = `${from}\0${to}\0${queue.startsWith('amq.gen-') ? '' : queue}`;
    let channel = this.#channels.get(name);
    if (!channel && this.#channels.size < maxChannels)
      this.#channels.set(name, (channel = { from, to, queue, exchange, delivered: 0 }));
    if (!channel) return;
    channel.queue = queue;
    if (!(flags & Flag.withheld)) channel.delivered++;
  }

  get report(): ChannelReport[] {
    return [...this.#channels].sort(([a], [b]) => byText(a, b)).map(([, channel]) => ({ ...channel }));
  }
}
