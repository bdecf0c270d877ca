import { emptyTally } from '../../ledger/outcome.js';
import { expressionProblem, pathsIn, unknownFieldIn } from '../../base/expressions/expression.js';
import { quoted } from '../../base/text.js';
import type { Measurements } from '../recording/report.js';

export const reportVariableTypes: Record<keyof Measurements, string> = {
  lifecycles: 'map<string, dyn>',
  losses: 'list',
  faults: 'list',
  latency: 'dyn',
  components: 'map<string, dyn>',
  untracked: 'int',
  runTimeMs: 'dyn',
  effects: 'dyn',
  order: 'dyn',
  outputs: 'dyn',
  cluster: 'dyn',
  findings: 'list',
  situations: 'map<string, dyn>',
};

/** Says in a sentence what is wrong with an `expect` entry, if anything. With no `components`, any component's name passes. */
export function expectationProblem(
  source: string,
  components: readonly string[] | undefined,
  has: { effects: boolean; order: boolean; outputs: boolean },
  situations?: readonly string[],
): string | undefined {
  const problem = expressionProblem(source, reportVariableTypes, 'bool');
  if (problem) return problem;
  const paths = pathsIn(source, reportVariableTypes);
  if (paths.length === 0)
    return `${quoted(source)} reads nothing of the run, so it could not tell one run from another.`;
  const lacking = (['effects', 'order', 'outputs'] as const).find((key) => !has[key] && reads(source, key));
  if (lacking)
    return `To read ${lacking}, the run needs lifecycle.${lacking === 'outputs' ? 'compare' : lacking}.`;

  const latency = { mean: 0, p50: 0, p99: 0, max: 0 };
  const names = components ?? paths.flatMap(([root, name]) => (root === 'components' && name) || []);
  const shape: Partial<Measurements> = {
    lifecycles: emptyTally(),
    latency,
    components: Object.fromEntries(
      names.map((name) => [name, { received: 0, sent: 0, untracked: 0, latency, load: 0 }]),
    ),
    situations: Object.fromEntries(
      (situations ?? paths.map(([, name = '']) => name)).map((name) => [name, { count: 0, active: 0 }]),
    ),
    effects: { stored: 0, doubled: 0, harmless: 0, writtenAgain: 0, examples: [] },
    order: { groups: 0, outOfOrder: 0, unchecked: 0, examples: [] },
    outputs: { compared: 0, different: 0, right: 0, examples: [], fields: [], leftOut: [] },
    cluster: { nodes: 0, withoutLeaderMs: 0, consumingAgainMs: 0, failures: [] },
  };
  return unknownFieldIn(paths, shape);
}

/** Whether one of the expressions reads this figure, such as `lifecycles.lost`, by its name. */
export const readsFigure = (sources: readonly string[], figure: string): boolean =>
  sources.some((source) => pathsIn(source, reportVariableTypes).some((path) => path.join('.') === figure));

const reads = (source: string, variable: keyof Measurements): boolean =>
  pathsIn(source, reportVariableTypes).some(([root]) => root === variable);
