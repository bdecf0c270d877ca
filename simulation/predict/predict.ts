import { InputError } from '../../base/errors.js';
import { nearest, quoted } from '../../base/text.js';
import type { ComponentTimings, Profile } from './profile.js';
import { capacityOf, latencyMs, type Station, waitsMs } from './queueing.js';
import { concurrencyOf, serviceOf } from './service.js';

export interface WhatIf {
  /** The rate to predict for, in events per second. By default it is the rate of the recording. */
  perSecond?: number | undefined;
  instances: ReadonlyMap<string, number>;
  concurrency: ReadonlyMap<string, number>;
}

/** Rates are in lifecycles per second. */
export interface Prediction {
  rate: number;
  recordedRate: number;
  bottleneck: string;
  maxRate: number;
  isSustainable: boolean;
  /**
   * The mean latency if events are spaced as in the recording, and if they come at random. Null if a queue would grow
   * without end.
   */
  latencyMs: number | null;
  latencyAtRandomMs: number | null;
  components: {
    name: string;
    instances: number;
    concurrency: number;
    visits: number;
    serviceMs: number;
    maxRate: number;
    utilization: number;
    waitMs: number | null;
  }[];
  assumptions: string[];
}

/** Above this utilization, the latency in a recording is mostly queueing, and cannot be used to calibrate the model. */
const lowLoad = 0.8;

const generalAssumptions = [
  'Work takes as long under load as in the recording: instances wait, and share no core, lock or database.',
  'All the time for which a delivery is held is work, also if it waits for a batch to fill.',
  'The broker and the network are never the bottleneck, and replicas share a queue evenly.',
  'Latency comes from queueing formulas that are approximate, and least sure near the highest rate.',
];

/**
 * Gives how many deliveries an instance works on at once. If the recording does not prove that number, it also gives
 * the assumption to show the user.
 */
function concurrencyIn({ name, spans, prefetch, isAsync }: ComponentTimings): [number, string?] {
  const { least, isProven } = concurrencyOf(spans);
  if (isProven || least === prefetch) return [least];
  const remedy = `If not, give --concurrency ${name}=N, or record a burst.`;
  if (isAsync && prefetch !== undefined)
    return [
      prefetch,
      `An instance of ${name} works on ${prefetch} deliveries at once, as its handlers wait and its prefetch allows. ${remedy}`,
    ];
  return [
    least,
    `An instance of ${name} works on at most ${least} at once: the recording shows no more, though it has ${prefetch ? `a prefetch of ${prefetch}` : 'no prefetch'}. ${remedy}`,
  ];
}

/**
 * Predicts how a recorded system would behave at another rate, or with more instances, without running it.
 *
 * Each component is modelled as a queue with servers, whose service time is taken from the recording. The component
 * with the lowest capacity is the bottleneck, and the latency follows from queueing formulas. For example, two
 * instances that each take 20 ms for one event at a time can sustain 100 events a second.
 */
export function predict(profile: Profile, whatIf: WhatIf): { prediction: Prediction; stations: Station[] } {
  const names = profile.components.map(({ name }) => name);
  for (const name of [...whatIf.instances.keys(), ...whatIf.concurrency.keys()])
    if (!names.includes(name))
      throw new InputError(
        `No component ${quoted(name)} got events in the recording.${nearest(name, names)}`,
      );
  const assumptions: string[] = [];
  const recorded = profile.components.map((component): Station => {
    const { name, spans } = component;
    const [concurrency, reason] = concurrencyIn(component);
    if (spans.length === 0)
      assumptions.push(
        `${name} is taken to need no time, which is too optimistic. It uses auto-ack behind the proxy, so nothing shows when its work ends.`,
      );
    else if (reason !== undefined && !whatIf.concurrency.has(name)) assumptions.push(reason);
    return { ...component, concurrency, service: serviceOf(spans, concurrency) };
  });
  const stations = recorded.map((station) => ({
    ...station,
    instances: whatIf.instances.get(station.name) ?? station.instances,
    concurrency: whatIf.concurrency.get(station.name) ?? station.concurrency,
  }));
  const [bottleneck] = stations
    .filter(({ service }) => service.mean > 0)
    .sort((a, b) => capacityOf(a) - capacityOf(b));
  if (!bottleneck)
    throw new InputError(
      'Nothing in the recording shows how long any work took: every consumer uses auto-ack behind the proxy.',
    );
  const [rate, maxRate] = [whatIf.perSecond ?? profile.perSecond, capacityOf(bottleneck)];
  const wasLowLoad = recorded.every((station) => profile.perSecond < lowLoad * capacityOf(station));
  if (!wasLowLoad)
    assumptions.push(
      'The recording was made under heavy load, so its waits make the latency too long. Record at a lower rate.',
    );
  if (profile.hadFaults)
    assumptions.push(
      'The recording has faults, whose delays and repeats count as work. Record without them.',
    );

  const modelledMs = (all: Station[], perSecond: number, variability: number): number =>
    latencyMs(all, profile.ends, waitsMs(all, perSecond, variability));
  // The part of the recorded latency that the model does not explain is taken to be the same at any rate, and is added
  // to each prediction.
  const offsetMs = wasLowLoad
    ? profile.latencyMs - modelledMs(recorded, profile.perSecond, profile.variability)
    : 0;
  const expectedMs = (variability: number): number | null =>
    rate < maxRate ? Math.max(0, modelledMs(stations, rate, variability) + offsetMs) : null;
  const waits = waitsMs(stations, rate, profile.variability);
  const components = stations.map((station) => {
    const { name, instances, concurrency, visits, service } = station;
    const utilization = rate / capacityOf(station);
    return {
      name,
      instances,
      concurrency,
      visits,
      serviceMs: service.mean,
      maxRate: capacityOf(station),
      utilization,
      waitMs: utilization < 1 ? (waits.get(name) ?? 0) : null,
    };
  });
  return {
    stations,
    prediction: {
      rate,
      recordedRate: profile.perSecond,
      bottleneck: bottleneck.name,
      maxRate,
      isSustainable: rate < maxRate,
      latencyMs: expectedMs(profile.variability),
      latencyAtRandomMs: expectedMs(1),
      components,
      assumptions: [...assumptions, ...generalAssumptions],
    },
  };
}
