import type { CelInput } from '@bufbuild/cel';
import { EvaluationError, evaluationErrorOf, noSuchKey } from './errors.js';
import { environment, maxItemsVisited, loopBudget } from './functions.js';
import { cel } from './library.js';
import { callOf, identifierOf, type Node, nodesOf, stringLiteralOf, variablesIn } from './syntax.js';
import { fieldOf, fromCel, toCel } from './values.js';

/**
 * A compiled expression. If it can't be evaluated for these variables, it throws an EvaluationError and nothing
 * else.
 */
export type Expression = (variables: object) => unknown;

/**
 * Reads one variable. That may run a getter which decodes a message body, and a decoder's error may quote the body,
 * so such an error is replaced.
 */
function variableOf(variables: object, name: string): unknown {
  let value;
  try {
    value = (variables as Record<string, unknown>)[name];
  } catch (error) {
    throw error instanceof EvaluationError ? error : new EvaluationError(`${name} cannot be decoded`);
  }
  // A name such as `constructor` finds a function that every object inherits. It is not a variable.
  if (value === undefined || typeof value === 'function') throw noSuchKey(name);
  return value;
}

/** An expression that reads a plain path such as `body.order.id`, without the CEL library. */
export const pathReader =
  (root: string, fields: readonly string[]): Expression =>
  (variables) => {
    let value = variableOf(variables, root);
    for (const name of fields) {
      value = fieldOf(value, name);
      if (value === undefined) throw noSuchKey(name);
    }
    return value;
  };

/**
 * Rewrites a loop or a `has()` in the syntax tree, so that it calls our functions in functions.ts instead of the
 * library's.
 */
function useOwnFunctions(node: Node): void {
  const { case: kind, value } = node.exprKind;
  if (kind === 'selectExpr' && value.testOnly && value.operand)
    node.exprKind = callOf(node.id, '@has', [value.operand, stringLiteralOf(node.id, value.field)]).exprKind;
  if (kind !== 'comprehensionExpr' || !value.iterRange || !value.loopStep) return;
  value.iterRange = callOf(node.id, '@metered', [value.iterRange]);
  if (value.accuInit?.exprKind.case !== 'listExpr') return;
  // Find the call that appends to the result. In `map` it is the loop's step, and in `filter` it is the step's
  // "then" branch.
  const step = value.loopStep.exprKind;
  const adding =
    step.case === 'callExpr' && step.value.function === '_?_:_' ? step.value.args[1]?.exprKind : step;
  if (adding?.case === 'callExpr' && identifierOf(adding.value.args[0]) === value.accuVar)
    adding.value.function = '@append';
}

/** Turns a parsed expression into a function that evaluates it. This changes the syntax tree. */
export function programOf(root: Node): Expression {
  const { celError, isCelError, plan } = cel();
  const names = variablesIn(root);
  const nodes = nodesOf(root);
  nodes.forEach(useOwnFunctions);
  const run = plan(environment(), root);
  return (variables) => {
    const inputs = Object.create(null) as Record<string, unknown>;
    const unread: EvaluationError[] = [];
    for (const name of names) {
      try {
        inputs[name] = toCel(variableOf(variables, name));
      } catch (error) {
        // A variable that can't be read becomes an error value. CEL fails on it only if the result depends on it,
        // so `true || missing` is true.
        inputs[name] = celError(error);
        if (error instanceof EvaluationError) unread.push(error);
      }
    }
    loopBudget.itemsVisited = 0;
    const result = run(inputs as Record<string, CelInput>);
    if (loopBudget.itemsVisited > maxItemsVisited)
      throw new EvaluationError(`It loops over more than ${maxItemsVisited} items`);
    if (isCelError(result))
      throw unread.find(({ message }) => message === result.message) ?? evaluationErrorOf(result, nodes);
    try {
      return fromCel(result);
    } catch {
      throw new EvaluationError('Its result is nested too deeply');
    }
  };
}
