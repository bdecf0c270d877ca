// The wording that the terminal's output and exploration.html share. It is bundled into the page, so it must not import
// anything from Node.
import type { Cell, Exploration, ExploredFinding } from './exploration.js';

export function gridOf(matrix: readonly Cell[]): {
  components: string[];
  rows: { fault: string; cells: (Cell | undefined)[] }[];
} {
  const components = [...new Set(matrix.map(({ component }) => component))];
  const rows = [...new Set(matrix.map(({ fault }) => fault))].map((fault) => ({
    fault,
    cells: components.map((name) => matrix.find((cell) => cell.fault === fault && cell.component === name)),
  }));
  return { components, rows };
}

export const sizeOf = ({ faults, events, isShrunk, reproduced: { failed, runs } }: ExploredFinding): string =>
  [
    `${faults.length} ${faults.length === 1 ? 'fault' : 'faults'}${events === null ? '' : `, ${events} ${events === 1 ? 'event' : 'events'}`}`,
    ...(isShrunk ? [] : ['not fully shrunk']),
    runs === 0 ? 'not run again' : `failed again in ${failed} of ${runs} runs`,
  ].join('; ');

export const pairsText = ({ tried, failed, undecided, untried, equivalent }: Exploration['pairs']): string =>
  tried + untried + equivalent === 0
    ? 'No pair of faults was tried.'
    : `Pairs: ${tried - failed - undecided} survived, ${failed} failed, ${undecided} undecided, ${untried} not tried, ${equivalent} skipped as equivalent.`;

/** Gives one line for each reason why faults were not tried or not decided. */
export function gapsIn(matrix: readonly Cell[]): string[] {
  const gaps = new Map<string, Set<string>>();
  for (const { result, reason, fault } of matrix) {
    const why = `${result}: ${reason}`;
    if (reason !== undefined) gaps.set(why, (gaps.get(why) ?? new Set<string>()).add(fault));
  }
  return [...gaps].map(([why, faults]) => `${[...faults].join(', ')} ${why}`);
}

export function headlineOf({ verdict, findings, untried, matrix }: Exploration): string {
  if (findings.length > 0) return `${findings.length} ${findings.length === 1 ? 'finding' : 'findings'}`;
  const tried = matrix.filter(({ result }) => result === 'survived').length;
  if (verdict === 'pass') return `nothing found in ${tried} of ${matrix.length} single faults`;
  return untried === 0 ? verdict : `${verdict}: ${untried} of the single faults not tried within the budget`;
}
