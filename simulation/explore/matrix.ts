import {
  type Candidate,
  type Circumstances,
  obstacleTo,
  restartObstacle,
  wholeSystem,
} from './candidates.js';
import { columns, restartColumn } from './catalogue.js';
import type { Cell, Result } from './exploration.js';
import type { NodeCandidate } from './node-candidates.js';
import type { ComponentProfile } from './system-profile.js';

export type Results = Map<Candidate, Pick<Cell, 'result' | 'reason'>>;

/** A cell that has one trial for each of several hops shows the worst of their results. */
const worstFirst: Result[] = ['failed', 'undecided', 'not tried', 'survived'];

export function matrixOf(
  profiles: readonly ComponentProfile[],
  circumstances: Circumstances,
  singles: readonly Candidate[],
  results: Results,
  onNodes: readonly NodeCandidate[] = [],
): Cell[] {
  function cellOf(component: string, fault: string, obstacle: string | undefined): Cell {
    const [worst = { result: 'not tried' as const, reason: obstacle ?? 'it found nothing to act on' }] =
      singles
        .filter((each) => each.component === component && each.column === fault)
        .map((each) => results.get(each) ?? { result: 'not tried' as const, reason: 'the budget was spent' })
        .sort((a, b) => worstFirst.indexOf(a.result) - worstFirst.indexOf(b.result));
    return { component, fault, ...worst };
  }
  return [
    ...columns.flatMap((column) =>
      profiles
        .filter(({ keys }) => keys.has(column.needs))
        .map((profile) => cellOf(profile.name, column.title, obstacleTo(column, profile, circumstances))),
    ),
    cellOf(wholeSystem, restartColumn, restartObstacle(circumstances)),
    ...new Map(
      onNodes.map(({ component, column, obstacle }) => [
        `${column} ${component}`,
        cellOf(component, column, obstacle),
      ]),
    ).values(),
  ];
}
