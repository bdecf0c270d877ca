import type { ServiceMoments } from './service.js';

/** A component, modelled as a station of a queueing network: one queue with several servers. */
export interface Station {
  name: string;
  instances: number;
  /** How many deliveries each instance works on at once. */
  concurrency: number;
  visits: number;
  /** The time that one delivery takes, in milliseconds. */
  service: ServiceMoments;
  transitMs: number;
  upstream: readonly string[];
}

const serversOf = ({ instances, concurrency }: Station): number => instances * concurrency;

/** Gives the highest rate that a station can sustain, in lifecycles per second. */
export const capacityOf = (station: Station): number =>
  (1000 * serversOf(station)) / (station.visits * station.service.mean);

/**
 * Erlang's C formula: the probability that an arrival finds every server busy, given that `busy` servers are busy on
 * average.
 */
function chanceOfWaiting(servers: number, busy: number): number {
  let blocked = 1;
  for (let count = 1; count <= servers; count++) blocked = (busy * blocked) / (count + busy * blocked);
  return blocked / (1 - (busy / servers) * (1 - blocked));
}

/**
 * Gives the mean wait at each station, for events that arrive at this rate and with this variability. It uses Allen and
 * Cunneen's approximation, and passes variability from one station to the next as Whitt's queueing network analyzer
 * does.
 */
export function waitsMs(
  stations: readonly Station[],
  perSecond: number,
  variability: number,
): Map<string, number> {
  const [waits, leaving] = [new Map<string, number>(), new Map<string, number>()];
  for (const station of stations) {
    const { name, service, upstream } = station;
    const [servers, load] = [serversOf(station), perSecond / capacityOf(station)];
    const arriving =
      upstream.length === 0
        ? variability
        : upstream.reduce((sum, other) => sum + (leaving.get(other) ?? 0), 0) / upstream.length;
    const atRandomMs = (chanceOfWaiting(servers, load * servers) * service.mean) / (servers * (1 - load));
    waits.set(name, load >= 1 ? Infinity : (atRandomMs * (arriving + service.variability)) / 2);
    const share = Math.min(1, load) ** 2;
    leaving.set(
      name,
      1 + (1 - share) * (arriving - 1) + (share * (service.variability - 1)) / Math.sqrt(servers),
    );
  }
  return waits;
}

/** Gives the mean end-to-end latency, along the slowest path to an end. */
export function latencyMs(
  stations: readonly Station[],
  ends: readonly string[],
  waits: ReadonlyMap<string, number>,
): number {
  const doneMs = new Map<string, number>();
  const latest = (names: readonly string[]): number =>
    Math.max(0, ...names.map((name) => doneMs.get(name) ?? 0));
  for (const { name, upstream, transitMs, service } of stations)
    doneMs.set(name, latest(upstream) + transitMs + (waits.get(name) ?? 0) + service.mean);
  return latest(ends);
}
