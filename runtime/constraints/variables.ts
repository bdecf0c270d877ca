import { noCounts } from './counts.js';
import type { Counts } from '../../schemas/generated.js';
import {
  expressionProblem,
  pathsIn,
  unknownFieldIn,
  type Variables,
} from '../../base/expressions/expression.js';
import { quoted } from '../../base/text.js';

/** In milliseconds. */
export interface Latency {
  mean: number;
  p50: number;
  p99: number;
  max: number;
}

/** A null is a value that there is none of just now. */
export interface Readings extends Counts {
  instances: number;
  queueDepth: number | null;
  latency: Latency | null;
}

export interface ComponentReadings extends Readings {
  /** One for each live instance. */
  states: unknown[];
}

export interface LiveLifecycles {
  emitted: number;
  succeeded: number;
  open: number;
  /** Silent for longer than they may be. `lost` are those of them whose loss was seen. */
  overdue: number;
  lost: number;
}

/** A system at one instant. Its own readings are sums over the components, and its latency is end to end. */
export interface Sample extends Readings {
  timeMs: number;
  components: Record<string, ComponentReadings>;
  /** Null for a queue that has never existed. */
  queues: Record<string, { depth: number; consumers: number } | null>;
  lifecycles: LiveLifecycles;
  /** By rule, in a run that has a detector. */
  situations: Record<string, { count: number; active: number }>;
}

export interface Constraint {
  /** Null for the whole system. */
  component: string | null;
  expression: string;
  graceMs: number;
  /** Why one that an adapter declared can't be checked. */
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

/** What is wrong with it, in a sentence for its author. With no `components`, any name passes. */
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
    return `${quoted(source)} reads nothing of the system, so it could not tell one moment from another.`;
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
