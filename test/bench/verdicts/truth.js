// What really happened in a run, from the tables that its programs wrote and from nothing of EventSim's.
import { tableIn } from './app/witness.js';
import { sinksOf } from './plan.js';

/**
 * For each key: whether the source took it on, whether all that it should cause is stored, and whether any of that is
 * stored twice. An event that a filter was to discard has nothing to store, and is complete once the filter has seen it.
 */
export function truthOf(plan, folder) {
  const [offered, accepted, filtered] = ['offered', 'accepted', 'filtered'].map((name) =>
    tableIn(folder, name),
  );
  const stores = sinksOf(plan).map((sink) => ({ sink, rows: tableIn(folder, sink.name).rows() }));
  const hasFilter = plan.components.some(({ role }) => role === 'filter');
  return plan.events.map(({ id, kind, items }) => {
    const copies = stores
      .filter(({ sink }) => sink.kinds.includes(kind))
      .flatMap(({ sink, rows }) =>
        (sink.inParts ? items : ['whole']).map(
          (_, index) => rows.filter((row) => row.startsWith(`${id}.${index + 1}.`)).length,
        ),
      );
    const isUnwanted = hasFilter && kind === 'test';
    return {
      key: String(id),
      isOffered: offered.has(id),
      isAccepted: accepted.has(id),
      isUnwanted,
      isComplete: isUnwanted ? filtered.has(id) : copies.every((count) => count > 0),
      isDoubled: copies.some((count) => count > 1),
    };
  });
}

export const isLost = ({ isAccepted, isComplete, isUnwanted }) => isAccepted && !isComplete && !isUnwanted;
