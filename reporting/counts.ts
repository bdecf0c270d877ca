import type { Counts } from '../schemas/generated.js';
import { Flag, type Observation } from '../schemas/observation.js';

export const noCounts = (): Counts => ({
  received: 0,
  sent: 0,
  acked: 0,
  rejected: 0,
  requeued: 0,
  inFlight: 0,
});

/** Adds one observation to a component's running counts. */
export function countRow(counts: Counts, { kind, flags, keys }: Observation): void {
  if (kind === 'sent') counts.sent++;
  if (flags & Flag.withheld) return;
  if (kind === 'received') counts.received++;
  // The proxy reports no ack for a message that belongs to no lifecycle, so it would stay in flight for ever.
  if (keys.length === 0) return;
  if (kind === 'acked' || kind === 'rejected' || kind === 'requeued') counts[kind]++;
  if (kind === 'received') counts.inFlight++;
  if (flags & Flag.closed) counts.inFlight--;
}

export const countNames = Object.keys(noCounts()) as (keyof Counts)[];

/** Adds `part` to `total`. A dead process has nothing in flight, so its `inFlight` is left out. */
export function addCounts(total: Counts, part: Counts, isAlive: boolean): void {
  for (const name of countNames) if (isAlive || name !== 'inFlight') total[name] += part[name];
}
