import type { LifecycleAtEnd } from '../parts/parts-in-trail.js';
import type { Certainty } from '../parts/wholeness.js';
import { causes, doubts } from '../outcome.js';
import { firstStop } from '../stops/first-stop.js';
import { inside, type Stop } from '../stops/stop.js';

/** Whether any place of the entry has `adapter: none`, so that an event can get there and leave no delivery to show it. */
export const isUnobservedEnd = ({ places, context }: LifecycleAtEnd): boolean =>
  places.some(({ component }) => context.system.final?.unobserved.includes(component));

/** Judges an end that no adapter watches by its store alone. The trail can still show that an event never got that far. */
export function judgeByStore(atEnd: LifecycleAtEnd): { stop: Stop | undefined; doubled: Certainty } {
  const { key, entry, places, trail, context, norms } = atEnd;
  const { store, isShared, partsOf } = context.system.final?.ends[entry] ?? {};
  const end = places[0]?.component ?? '';
  if (!store || isShared) return { stop: inside(end, 'open', doubts.unproven), doubled: 'no' };

  const stated = partsOf?.(key);
  const stored = store.namesParts ? store.namedPartsOf(key) : store.linesOf(key);
  const hasSurplus = store.namesParts ? store.hasRepeat(key) : stored > (stated ?? 1);
  const mayBeParts = !store.namesParts && stated === undefined && norms.hasSplitter;
  const doubled = !hasSurplus ? 'no' : mayBeParts ? 'maybe' : 'yes';
  if (stored >= (stated ?? 1)) return { stop: undefined, doubled };
  if (stored > 0) return { stop: inside(end, 'broken', causes.missingPart), doubled };
  const stop = trail.steps.length > 0 ? firstStop(trail, context, places) : undefined;
  const hasLeftNoTrace = !stop || (stop.state === 'broken' && stop.cause === causes.unexplained);
  return { stop: hasLeftNoTrace ? inside(end, 'broken', causes.neverStored) : stop, doubled };
}
