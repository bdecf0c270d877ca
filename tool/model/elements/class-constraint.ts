import {
  celValue,
  compile,
  type Expression,
  expressionProblem,
  isCelWord,
  pathsIn,
  firstLineOfError,
  unknownFieldIn,
  valueAt,
  type Variables,
} from '../../../base/expressions/expression.js';
import { parseDuration } from '../../../base/units.js';
import type { ModelClass } from '../../../schemas/model/descriptor.js';
import type { Element } from '../../../schemas/model/element-class.js';
import { quoted } from '../../../base/text.js';

type Stated = ModelClass['constraints'][number];

const variablesFor = (features: readonly string[]): Variables =>
  Object.fromEntries(
    ['id', ...features, 'element']
      .filter((name) => /^[a-z_]\w*$/i.test(name) && !isCelWord(name))
      .map((name) => [name, 'dyn']),
  );

/** Says in a sentence what is wrong with a constraint in a metamodel. Undefined if nothing is. */
export function classConstraintProblem(
  { holds, grace = '0' }: Stated,
  features: readonly string[],
): string | undefined {
  if (parseDuration(grace) === undefined)
    return `${quoted(grace)} is not a duration. Write it like 500ms or 2s.`;
  const variables = variablesFor(features);
  const element = Object.fromEntries(['$class', 'id', ...features].map((name) => [name, []]));
  return (
    expressionProblem(holds, variables, 'bool') ?? unknownFieldIn(pathsIn(holds, variables), { element })
  );
}

/** A constraint that a metamodel states for a class. It must hold for each element of that class. */
export class ClassConstraint {
  readonly expression: string;
  readonly graceMs: number;
  readonly #holds: Expression;
  readonly #paths: string[][];

  constructor({ holds, grace = '0' }: Stated, features: readonly string[]) {
    const variables = variablesFor(features);
    this.expression = holds;
    this.graceMs = parseDuration(grace) ?? 0;
    this.#holds = compile(holds, variables, 'bool');
    this.#paths = pathsIn(holds, variables);
  }

  /**
   * Returns the values that the constraint read, if it is false for this element or cannot be evaluated. An error does
   * not count as a breach if the constraint reads an optional value that the element lacks.
   */
  breachBy(element: Element): Record<string, unknown> | undefined {
    const plain = { ...element, element };
    const observed = (): Record<string, unknown> =>
      Object.fromEntries(this.#paths.map((path) => [path.join('.'), valueAt(plain, path)]));
    try {
      const values = celValue(element) as object;
      return this.#holds({ ...values, element: values }) ? undefined : observed();
    } catch (error) {
      const isUnset = ([root = '', next = '']: string[]): boolean =>
        element[root === 'element' ? next : root] === null;
      return this.#paths.some(isUnset) ? undefined : { ...observed(), error: firstLineOfError(error) };
    }
  }
}
