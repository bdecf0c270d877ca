import { entryOf } from '../../base/sets.js';
import type { Flow } from '../fold/flow.js';
import { type HopNorm, type LearntNorms, leastSamples, noComponentNorm } from './norms.js';

const splittingHop: HopNorm = {
  samples: 0,
  least: 1,
  most: Infinity,
  multiplies: true,
  split: 0,
  passedWhole: 0,
};

/**
 * A copy of the norms in which each gap is filled with what asks the most of an event. A component that has seldom been
 * seen at work is taken to ack before it sends, to split events, to pass on every part that it gets, and to use an
 * unread queue only for errors.
 *
 * Any component is taken to send equal parts on purpose. A single event can teach that, and supposing it puts only
 * those events in doubt that have a message missing.
 */
export function strictestNorms(learnt: LearntNorms, flow: Flow): LearntNorms {
  const norms = { ...structuredClone(learnt), samples: learnt.samples + 1, hasSplitter: true };
  for (const component of new Set([...flow.senders, ...flow.receivers])) {
    const own = entryOf(norms.components, component, noComponentNorm);
    const hops = entryOf(norms.hops, component, () => new Map<string, HopNorm>());
    const isSeldomSeen = (count: 'samples' | 'split'): boolean =>
      [...hops.values()].every((hop) => hop[count] < leastSamples);
    own.sendsCopies = true;
    // One more lifecycle, in which it sent nothing to a queue that nobody reads.
    if (own.lifecycles < leastSamples) own.lifecycles++;
    if (isSeldomSeen('split')) own.mostBodiesFromParts = own.mostOnOneHop = Infinity;
    if (!isSeldomSeen('samples')) continue;
    own.splits = own.acksFirst = true;
    own.mostSent = Infinity;
    for (const next of flow.next.get(component) ?? []) hops.set(next, splittingHop);
  }
  return norms;
}
