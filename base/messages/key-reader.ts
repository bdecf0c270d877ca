import { fieldOf } from '../expressions/cel/values.js';
import { compile, plainPathOf } from '../expressions/expression.js';
import { keysFrom, type MessageVariables, messageVariableTypes } from './message-variables.js';

/** Returns a message's keys, or undefined if it has none. */
export type KeyReader = (variables: MessageVariables) => string[] | undefined;

/**
 * Compiles the expression for a lifecycle's key. An adapter reads that from every message, and it is nearly always a
 * field of the body that holds text or a small whole number. Such a key needs no exact parse of the body's other numbers.
 */
export function compileKey(source: string): KeyReader {
  const evaluate = compile(source, messageVariableTypes);
  const [root, ...fields] = plainPathOf(source, messageVariableTypes) ?? [];
  const valueIn = (variables: MessageVariables): unknown => {
    if (root !== 'body') return evaluate(variables);
    let value = variables.roundedBody;
    for (const name of fields) value = fieldOf(value, name);
    const isExact = value === undefined || typeof value === 'string' || Number.isSafeInteger(value);
    return isExact ? value : evaluate(variables);
  };
  return (variables) => {
    try {
      const value = valueIn(variables);
      const keys = value === undefined ? [] : keysFrom(value);
      return keys.length > 0 ? keys : undefined;
    } catch {
      return undefined;
    }
  };
}
