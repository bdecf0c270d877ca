import type { CelError } from '@bufbuild/cel';
import { constantOf, type Node, spellingOf } from './syntax.js';

/**
 * Says why an expression could not be evaluated. The message may end up in a recording, which must not hold users'
 * data, so it is made only of fixed words and the expression's own text. For the same reason it has no `cause`: a
 * library's error quotes the values that it was given.
 */
export class EvaluationError extends Error {
  /** True if the expression failed because a value was absent or null, and false for any other failure. */
  readonly isMissingValue: boolean;

  constructor(message: string, isMissingValue = false) {
    super(message);
    this.isMissingValue = isMissingValue;
  }
}

export const noSuchKey = (name: string): EvaluationError => new EvaluationError(`No such key: ${name}`, true);

export const wrongTypes = (name: string, types: readonly string[]): string =>
  `${spellingOf(name)} does not work on ${types.join(' and ') || 'nothing'}`;

const typeNames = [
  'int',
  'uint',
  'double',
  'bool',
  'string',
  'bytes',
  'list',
  'map',
  'type',
  'null_type',
].concat(['google.protobuf.Timestamp', 'google.protobuf.Duration']);

/**
 * Each entry matches the start of one of the CEL library's error messages, and gives the text that we show instead.
 */
const reasons: readonly [start: RegExp, reason: string][] = [
  [/^u?int (divide|modulus) by zero/, 'It divides by zero'],
  [/^u?int overflow/, 'A whole number is out of range'],
  [/^type mismatch: iterable/, 'It loops over a value that is neither a list nor a map'],
  [
    /^(type mismatch: expected bool|found no matching overload for _\?_)/,
    'A condition is neither true nor false',
  ],
];

/**
 * Turns the CEL library's error into ours. Its message may quote users' data, so it only selects one of our own
 * texts.
 */
export function evaluationErrorOf(error: CelError, nodes: readonly Node[]): EvaluationError {
  const { message, exprId } = error;
  if (/^(field not found|index .* out of bounds|unresolved attribute)/.test(message)) {
    const written = nodes.map((node) =>
      node.exprKind.case === 'selectExpr' ? node.exprKind.value.field : constantOf(node),
    );
    const name = written.find((text) => typeof text === 'string' && message === `field not found: ${text}`);
    return typeof name === 'string' ? noSuchKey(name) : new EvaluationError('No such key or index', true);
  }
  const [, reason] = reasons.find(([start]) => start.test(message)) ?? [];
  if (reason) return new EvaluationError(reason, /null_type\)?'?$/.test(message));
  const call = nodes.find(({ id, exprKind }) => id === exprId && exprKind.case === 'callExpr')?.exprKind;
  if (call?.case !== 'callExpr')
    return new EvaluationError('A value has the wrong type for the way in which it is used');
  if (!message.startsWith('found no matching overload'))
    return new EvaluationError(`${spellingOf(call.value.function)} cannot use the value that it was given`);
  const types = (message.split(' applied to ')[1]?.match(/\w+(\.\w+)*/g) ?? []).flatMap(
    (word) => typeNames.find((name) => name === word) ?? [],
  );
  return new EvaluationError(wrongTypes(call.value.function, types), types.includes('null_type'));
}
