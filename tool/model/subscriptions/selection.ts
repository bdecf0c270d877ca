import {
  celValue,
  compile,
  expressionProblem,
  pathsIn,
  unknownFieldIn,
} from '../../../base/expressions/expression.js';
import { Refusal } from '../../../schemas/model/element-class.js';
import { nearest, quoted } from '../../../base/text.js';
import type { Metamodels } from '../metamodels/metamodels.js';
import type { Stored } from '../elements/stored.js';

export type Selection = (element: Stored) => boolean;

const variables = { element: 'map<string, dyn>' };

/**
 * Selects the elements of a class and its subclasses for which the filter holds. Throws a Refusal if either is invalid.
 */
export function selectionOf(
  metamodels: Metamodels,
  className: string | null | undefined,
  filter: string | null | undefined,
  valuesOf = (element: Stored): object => metamodels.read(element),
): Selection {
  const known = metamodels.all.flatMap(({ metamodel }) => [...metamodel.classes.values()]);
  const wanted = [
    ...new Set(
      known
        .filter(({ name, qualified }) => name === className || qualified === className)
        .map(({ qualified }) => qualified),
    ),
  ];
  if (className && wanted.length === 0)
    throw new Refusal(
      `No metamodel has a class ${quoted(className)}.${nearest(
        className.slice(0, 100),
        known.map(({ name }) => name),
      )}`,
    );
  const meant = known.filter(({ lineage }) => !className || wanted.some((name) => lineage.has(name)));
  const element = Object.fromEntries(
    ['$class', 'id', ...meant.flatMap(({ slots }) => slots.map(({ name }) => name))].map((name) => [
      name,
      [],
    ]),
  );
  const problem =
    filter &&
    (expressionProblem(filter, variables, 'bool') ?? unknownFieldIn(pathsIn(filter, variables), { element }));
  if (problem) throw new Refusal(problem);
  const holds = filter ? compile(filter, variables, 'bool') : undefined;
  return (element) => {
    if (className && !wanted.some((name) => element.type.lineage.has(name))) return false;
    try {
      return !holds || holds({ element: celValue(valuesOf(element)) }) === true;
    } catch {
      // The filter reads a field that this element lacks, so it does not select the element.
      return false;
    }
  };
}
