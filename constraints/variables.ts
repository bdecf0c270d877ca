import { noCounts } from '../reporting/counts.js';
import type { Counts } from '../schemas/generated.js';
import {
  expressionProblem,
  pathsIn,
  unknownFieldIn,
  type Variables,
} from '../base/expressions/expression.js';
import { quoted } from '../base/text.js';

/** All of these are in milliseconds. */
export interface Latency {
  mean: number;
  p50: number;
  p99: number;
  max: number;
}

/** The figures that a constraint can read of a component or a system. A figure is null while it is unknown. */
export interface Readings extends Counts {
  instances: number;
  queueDepth: number | null;
  latency: Latency | null;
}

export interface ComponentReadings extends Readings {
  /** The state that each live instance has reported. */
  states: unknown[];
}

export interface LiveLifecycles {
  emitted: number;
  succeeded: number;
  open: number;
  /** The lifecycles that have been silent for longer than `within`. `lost` counts those whose loss was observed. */
  overdue: number;
  lost: number;
}

/**
 * The figures of a system at one instant. Its own counts are sums over its components, and its latency is end to
 * end.
 */
export interface Sample extends Readings {
  timeMs: number;
  components: Record<string, ComponentReadings>;
  /** The entry is null for a queue that has never existed, or that is another connection's exclusive queue. */
  queues: Record<string, { depth: number; consumers: number } | null>;
  lifecycles: LiveLifecycles;
  /** The situations of each rule, if the run has a detector. */
  situations: Record<string, { count: number; active: number }>;
}

export interface Constraint {
  /** The component that the constraint is about, or null if it is about the whole system. */
  component: string | null;
  expression: string;
  /** The expression may be false for this long before that counts as a violation. */
  graceMs: number;
  /** Set if an application declared the constraint and it can't be checked. It says why. */
  problem?: string;
}

const systemTypes: Record<Exclude<keyof Sample, 'timeMs'>, string> = {
  instances: 'int',
  received: 'int',
  sent: 'int',
  acked: 'int',
  rejected: 'int',
  requeued: 'int',
  inFlight: 'int',
  queueDepth: 'dyn',
  latency: 'dyn',
  components: 'map<string, dyn>',
  queues: 'map<string, dyn>',
  lifecycles: 'map<string, dyn>',
  situations: 'map<string, dyn>',
};
const componentTypes = { ...systemTypes, state: 'dyn' };

export const constraintVariables = (isOfComponent: boolean): Variables =>
  isOfComponent ? componentTypes : systemTypes;

export const pathsOf = ({ component, expression, problem }: Omit<Constraint, 'graceMs'>): string[][] =>
  problem === undefined ? pathsIn(expression, constraintVariables(component !== null)) : [];

export const queuesNamedIn = (constraints: readonly Omit<Constraint, 'graceMs'>[]): string[] =>
  constraints
    .flatMap(pathsOf)
    .flatMap(([root, name]) => (root === 'queues' && name !== undefined ? [name] : []));

/**
 * Says what is wrong with a constraint, in a sentence for its author, or returns undefined. If `components` or
 * `situations` is left out, any name is accepted there.
 */
export function constraintProblem(
  source: string,
  isOfComponent: boolean,
  components?: readonly string[],
  situations?: readonly string[],
): string | undefined {
  const variables = constraintVariables(isOfComponent);
  const problem = expressionProblem(source, variables, 'bool');
  if (problem)
    return isOfComponent && problem.includes('Unknown variable')
      ? `${problem} A field of state() is read as state.NAME.`
      : problem;
  const paths = pathsIn(source, variables);
  if (paths.length === 0)
    return `${quoted(source)} reads nothing of the system, so its result could never change.`;
  const namedUnder = (root: string): string[] =>
    paths.flatMap(([first, name]) => (first === root && name !== undefined ? [name] : []));
  const latency = { mean: 0, p50: 0, p99: 0, max: 0 };
  const readings = { ...noCounts(), instances: 0, queueDepth: 0, latency };
  const shape: Omit<Sample, 'timeMs'> = {
    ...readings,
    components: Object.fromEntries(
      (components ?? namedUnder('components')).map((name) => [name, { ...readings, states: [] }]),
    ),
    queues: Object.fromEntries(namedUnder('queues').map((name) => [name, { depth: 0, consumers: 0 }])),
    situations: Object.fromEntries(
      (situations ?? namedUnder('situations')).map((name) => [name, { count: 0, active: 0 }]),
    ),
    lifecycles: { emitted: 0, succeeded: 0, open: 0, overdue: 0, lost: 0 },
  };
  return unknownFieldIn(paths, shape);
}
