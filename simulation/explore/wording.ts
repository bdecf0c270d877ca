// The wording that the terminal's output and exploration.html share. It is bundled into the page, so it must not import
// anything from Node.
import { percentRight } from '../render/outputs-text.js';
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

const pairsText = ({ tried, failed, undecided, untried, equivalent }: Exploration['pairs']): string =>
  tried + untried + equivalent === 0
    ? 'No pair of faults was tried.'
    : `Pairs: ${tried - failed - undecided} survived, ${failed} failed, ${undecided} undecided, ${untried} not tried, ${equivalent} skipped as equivalent.`;

/** Gives one line for each reason why faults were not tried or not decided. */
function gapsIn(matrix: readonly Cell[]): string[] {
  const gaps = new Map<string, Set<string>>();
  for (const { result, reason, fault } of matrix) {
    const why = `${result}: ${reason}`;
    if (reason !== undefined) gaps.set(why, (gaps.get(why) ?? new Set<string>()).add(fault));
  }
  return [...gaps].map(([why, faults]) => `${[...faults].join(', ')} ${why}`);
}

const maxNames = 20;

const listed = (names: readonly string[]): string =>
  names.slice(0, maxNames).join(', ') +
  (names.length > maxNames ? ` and ${names.length - maxNames} more` : '');

/** The lines below the table of faults. */
export function remarksOn({ pairs, outputs, untouched, matrix, notes }: Exploration): string[] {
  const bindings = untouched.bindings.map(
    ({ exchange, routingKey, queue }) => `${exchange} → ${queue}${routingKey && ` (${routingKey})`}`,
  );
  const all = [
    ...gapsIn(matrix),
    untouched.queues.length > 0 && `No trial touched these queues: ${listed(untouched.queues)}.`,
    bindings.length > 0 && `No trial touched these bindings: ${listed(bindings)}.`,
    outputs && outputs.leftOut.length > 0 && `These fields were not compared: ${listed(outputs.leftOut)}.`,
    ...notes,
  ];
  return [
    pairsText(pairs),
    ...(outputs
      ? [`Outputs: ${percentRight(outputs.right / outputs.events)} right, of ${outputs.events} events.`]
      : []),
    ...all.flatMap((note) => (note ? `Note: ${note}` : [])),
  ];
}

export function headlineOf({ verdict, findings, untried, matrix }: Exploration): string {
  if (findings.length > 0) return `${findings.length} ${findings.length === 1 ? 'finding' : 'findings'}`;
  const tried = matrix.filter(({ result }) => result === 'survived').length;
  if (verdict === 'pass') return `nothing found in ${tried} of ${matrix.length} single faults`;
  return untried === 0 ? verdict : `${verdict}: ${untried} of the single faults not tried within the budget`;
}
