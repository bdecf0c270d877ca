import {
  celValue,
  compile,
  type Expression,
  firstLineOfError,
  valueAt,
} from '../base/expressions/expression.js';
import { type Constraint, constraintVariables, pathsOf, type Sample } from './variables.js';

export type ConditionResult =
  | { is: 'true' | 'false'; observed: Record<string, unknown> }
  /** The expression reads a value that does not exist at the moment, such as the latency of an idle component. */
  | { is: 'no data' }
  | { is: 'error'; reason: string };

const celSamples = new WeakMap<Sample, Sample>();

function forCel(sample: Sample): Sample {
  let values = celSamples.get(sample);
  if (!values) celSamples.set(sample, (values = celValue(sample) as Sample));
  return values;
}

/**
 * A constraint's expression, compiled. If it reads `state`, it is evaluated for each live instance of its
 * component, and holds only if it holds for all of them.
 */
export class Condition {
  readonly #component: string | null;
  readonly #holds: Expression;
  readonly #paths: string[][];

  constructor(constraint: Omit<Constraint, 'graceMs'>) {
    this.#component = constraint.component;
    this.#holds = compile(constraint.expression, constraintVariables(constraint.component !== null), 'bool');
    this.#paths = pathsOf(constraint);
  }

  of(sample: Sample): ConditionResult {
    const plain = this.#variablesIn(sample);
    const answers = this.#variablesIn(forCel(sample)).map((variables, index) =>
      this.#evaluate(variables, plain[index]),
    );
    const worst = ['false', 'error', 'no data', 'true'].map((is) =>
      answers.find((answer) => answer.is === is),
    );
    return worst.find(Boolean) ?? { is: 'no data' };
  }

  #variablesIn(sample: Sample): object[] {
    if (this.#component === null) return [sample];
    const own = Object.hasOwn(sample.components, this.#component)
      ? sample.components[this.#component]
      : undefined;
    if (!own) return [];
    const states =
      own.states.length > 0 && this.#paths.some(([root]) => root === 'state') ? own.states : [null];
    return states.map((state) => ({ ...sample, ...own, state }));
  }

  #evaluate(variables: object, plain: object | undefined): ConditionResult {
    // A null value means "no data yet". The exception is a field that is missing from an instance's state, which is
    // a mistake in the expression and so an error.
    const isLacking = this.#paths.some(
      (path) => valueAt(plain, path[0] === 'state' ? ['state'] : path) === null,
    );
    try {
      const holds = this.#holds(variables);
      const observed = Object.fromEntries(this.#paths.map((path) => [path.join('.'), valueAt(plain, path)]));
      // An unknown depth is null. CEL finds `null == 0` false without failing, which would look like a violation.
      const isDepthUnknown = this.#paths.some(
        (path) => path.at(-1) === 'queueDepth' && valueAt(plain, path) === null,
      );
      return isDepthUnknown ? { is: 'no data' } : { is: holds ? 'true' : 'false', observed };
    } catch (error) {
      return isLacking ? { is: 'no data' } : { is: 'error', reason: firstLineOfError(error) };
    }
  }
}
