import type { Measurements } from '../../recording/report.js';
import { readsFigure } from '../../scenario/report-variables.js';

interface BuiltInExpectation {
  /** The figure of the report that must be zero. */
  figure: string;
  /** Whether the scenario gives the run what it needs to measure that figure. */
  isMeasured(measured: Measurements): boolean;
}

/** What fails a run even if its scenario has no `expect`. */
const builtInExpectations: readonly BuiltInExpectation[] = [
  { figure: 'lifecycles.lost', isMeasured: () => true },
  { figure: 'effects.doubled', isMeasured: ({ effects }) => effects !== null },
  { figure: 'order.outOfOrder', isMeasured: ({ order }) => order !== null },
  { figure: 'outputs.different', isMeasured: ({ outputs }) => outputs !== undefined },
];

/** Adds the built-in expectations to the user's. An expectation of the user's replaces the one whose figure it reads. */
export const withBuiltInExpectations = (expect: readonly string[], measured: Measurements): string[] => [
  ...expect,
  ...builtInExpectations
    .filter((builtIn) => builtIn.isMeasured(measured) && !readsFigure(expect, builtIn.figure))
    .map(({ figure }) => `${figure} == 0`),
];
