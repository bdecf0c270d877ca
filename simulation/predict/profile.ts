import { type Delivery, has, startOf } from '../../ledger/fold/steps.js';
import type { Trail } from '../../ledger/fold/trail.js';
import { InputError } from '../../base/errors.js';
import { addTo } from '../../base/sets.js';
import { median } from '../analysis/diagnosis/waits.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { spanOf } from '../analysis/measures/quality.js';
import { readManifest } from '../recording/recording.js';
import { momentsOf, type BusyInterval } from './service.js';

export interface ComponentTimings {
  name: string;
  instances: number;
  /** How many deliveries it gets for each lifecycle, on average. */
  visits: number;
  /** For each instance, the times during which it held each delivery. Empty if nothing shows when its work ends. */
  spans: BusyInterval[][];
  /** How many unacked deliveries an instance may hold, if it has set a limit. */
  prefetch: number | undefined;
  /** Whether the probe saw its handlers await something, which lets the next handlers begin meanwhile. */
  isAsync: boolean;
  /** The components that send to it and come before it in the flow. */
  upstream: string[];
  /** The usual time from a publish to its delivery here. */
  transitMs: number;
}

/** What a recording says of a system's speed. */
export interface Profile {
  lifecycles: number;
  perSecond: number;
  /** How irregular the time between two events is: 0 if they are evenly spaced, and 1 if they come at random. */
  variability: number;
  latencyMs: number;
  /** Upstream components come first. */
  components: ComponentTimings[];
  ends: string[];
  hadFaults: boolean;
}

const minLifecycles = 10;
const sameMomentMs = 2;

interface Seen {
  deliveries: Set<string>;
  spans: Map<string, BusyInterval[]>;
  transitsMs: number[];
  isAsync: boolean;
}

/**
 * Whether a join held this delivery until another input of the same event had arrived and been handled. That time was
 * waiting and not work, and the work is counted with the other delivery.
 */
const isHeldForJoin = (delivery: Delivery, { deliveries }: Trail): boolean =>
  deliveries.some(
    (other) =>
      other.incarnation === delivery.incarnation &&
      other.component === delivery.component &&
      (other.from !== delivery.from || other.queue !== delivery.queue) &&
      other.number > delivery.number &&
      other.startMs <= delivery.endMs &&
      Math.abs(other.endMs - delivery.endMs) < sameMomentMs,
  );

export async function profileOf(folder: string): Promise<Profile> {
  const manifest = readManifest(folder);
  const [instances, prefetches] = [new Map<string, Set<string>>(), new Map<string, number>()];
  const judge = await openRecording(folder, manifest, {
    disruptions: manifest.upsets,
    onRows(rows, { instance }) {
      for (const { kind, component, detail } of rows) {
        if (kind === 'consuming' || kind === 'received') addTo(instances, component, instance);
        if (kind === 'consuming' && Number(detail) > 0) prefetches.set(component, Number(detail));
      }
    },
  });
  const { context } = judge;
  const [startsMs, latenciesMs] = [[] as number[], [] as number[]];
  const seen = new Map<string, Seen>();
  for (const [, { outcome, trail, source }] of judge.judgements()) {
    if (outcome.class !== 'refused') startsMs.push(source.startMs);
    if (outcome.class === 'succeeded' && outcome.elapsedMs !== undefined) latenciesMs.push(outcome.elapsedMs);
    for (const delivery of trail.deliveries) {
      const { component, incarnation, id } = delivery;
      const own: Seen = seen.get(component) ?? {
        deliveries: new Set(),
        spans: new Map(),
        transitsMs: [],
        isAsync: false,
      };
      seen.set(component, own);
      // A message with a batch of events is in the trail of each of them, and must count only once.
      if (own.deliveries.has(id) || has(delivery, 'withheld') || isHeldForJoin(delivery, trail)) continue;
      own.deliveries.add(id);
      own.isAsync ||= has(delivery, 'waited');
      own.transitsMs.push(
        ...trail.causesOf(delivery).map((cause) => Math.max(0, startOf(delivery) - startOf(cause))),
      );
      const [span, spans = []] = [spanOf(delivery, trail), own.spans.get(incarnation.id)];
      if (span) spans.push(span);
      if (span) own.spans.set(incarnation.id, spans);
    }
  }
  if (latenciesMs.length < minLifecycles)
    throw new InputError(
      `A prediction needs at least ${minLifecycles} lifecycles that succeeded, and ${folder} has ${latenciesMs.length}.`,
    );
  const sorted = Float64Array.from(startsMs).sort();
  const gaps = momentsOf([...sorted.subarray(1)].map((ms, index) => ms - (sorted[index] ?? 0)));
  const names = [...seen.keys()].sort((a, b) => context.depthOf(a) - context.depthOf(b));
  return {
    lifecycles: startsMs.length,
    perSecond: 1000 / gaps.mean,
    variability: gaps.variability,
    latencyMs: momentsOf(latenciesMs).mean,
    components: names.map((name, index) => ({
      name,
      instances: instances.get(name)?.size ?? 1,
      visits: (seen.get(name)?.deliveries.size ?? 0) / startsMs.length,
      spans: [...(seen.get(name)?.spans.values() ?? [])],
      prefetch: prefetches.get(name),
      isAsync: seen.get(name)?.isAsync ?? false,
      upstream: names.slice(0, index).filter((other) => context.ledger.flow.next.get(other)?.has(name)),
      transitMs: median(seen.get(name)?.transitsMs ?? []),
    })),
    ends: context.ends.flat().map(({ component }) => component),
    hadFaults: manifest.faults.length > 0,
  };
}
