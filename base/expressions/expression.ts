import { messageOf } from '../errors.js';
import { hintOnSpaces, isNear, nearest, quoted } from '../text.js';
import { EvaluationError } from './cel/errors.js';
import { type Expression, pathReader, programOf } from './cel/program.js';
import { isCelWord, nodesOf, parse, pathOf, variablesIn } from './cel/syntax.js';
import { typeOf, type Variables } from './cel/types.js';

export { EvaluationError, type Expression, isCelWord, type Variables };

/**
 * The paths that an expression reads, such as `['lifecycles', 'lost']`. A path that only begins a longer one is
 * left out.
 */
export function pathsIn(source: string, variables: Variables): string[][] {
  const paths = nodesOf(parse(source)).flatMap((node) => {
    const path = pathOf(node);
    return path && Object.hasOwn(variables, path[0] ?? '') ? [path] : [];
  });
  const startsWith = (path: string[], start: string[]): boolean =>
    start.every((part, at) => path[at] === part);
  return paths.filter(
    (path, at) =>
      !paths.some(
        (other, otherAt) => startsWith(other, path) && (other.length > path.length || otherAt < at),
      ),
  );
}

/**
 * The names of the variables that an expression reads, whether or not they exist. The list is empty if it doesn't
 * parse.
 */
export function namesIn(source: string): string[] {
  try {
    return variablesIn(parse(source));
  } catch {
    return [];
  }
}

export const valueAt = (root: unknown, path: readonly string[]): unknown =>
  path.reduce((value, part) => (value as Partial<Record<string, unknown>> | undefined)?.[part], root) ?? null;

/**
 * Describes the first field in these paths that `shape`, an example of the variables, does not have. A misspelt
 * field would otherwise show only after the run, as a check that could not be evaluated. The items of a list are
 * not checked.
 */
export function unknownFieldIn(paths: readonly string[][], shape: object): string | undefined {
  for (const path of paths.filter(([root = '']) => root in shape)) {
    let value: unknown = shape;
    for (const [depth, part] of path.entries()) {
      if (Array.isArray(value)) break;
      const fields = Object.keys(value as object);
      if (!fields.includes(part))
        return `${path.slice(0, depth).join('.')} has no ${quoted(part)}.${nearest(part, fields)}`;
      value = (value as Record<string, unknown>)[part];
    }
  }
  return undefined;
}

export const firstLineOfError = (error: unknown): string => messageOf(error).split('\n', 1).join('');

/**
 * Compiles an expression in CEL, the Common Expression Language. Users write these for lifecycle keys, conditions,
 * constraints and expectations. The source is parsed and its types are checked once, so mistakes show before a run
 * starts, and the returned function can then be called for each message:
 *
 *     const isLarge = compile('body.total > 100', { body: 'dyn' }, 'bool');
 *     isLarge({ body: { total: 250n } }); // true
 *
 * @param variables The variables that the expression may read, each with its CEL type.
 * @param resultType Give `'bool'` for a condition, which must then be true or false.
 * @throws If the source doesn't parse, or doesn't fit the variables' types.
 */
export function compile(source: string, variables: Variables, resultType?: 'bool'): Expression {
  const [root, ...fields] = plainPathOf(source, variables) ?? [];
  const evaluate = root ? pathReader(root, fields) : checkedProgram(source, variables, resultType);
  if (!resultType) return evaluate;
  return (values) => {
    const result = evaluate(values);
    if (typeof result !== 'boolean') throw new EvaluationError('It gives neither true nor false');
    return result;
  };
}

/**
 * Returns the parts of the source if it is a plain path, which can be read without the CEL library. Most lifecycle keys
 * are, such as `body.orderId`.
 */
export function plainPathOf(source: string, variables: Variables): string[] | undefined {
  const path = /^[a-z_]\w*(\.[a-z_]\w*)+$/i.test(source) ? source.split('.') : [];
  const [root = ''] = path;
  const isMapping = Object.hasOwn(variables, root) && /^(dyn|map)/.test(variables[root] ?? '');
  return isMapping && !path.some(isCelWord) ? path : undefined;
}

function checkedProgram(source: string, variables: Variables, resultType?: 'bool'): Expression {
  const root = parse(source);
  const type = typeOf(root, variables);
  if (resultType && type !== resultType && type !== 'dyn')
    throw new Error(`It gives a value of type ${type}, not true or false`);
  return programOf(root);
}

function hintOnVariable(unknown: string, names: readonly string[]): string {
  const isField = names.includes('properties') && !names.some((name) => isNear(unknown, name));
  return isField
    ? ` A field of a message is read as body.${unknown}, headers.${unknown} or properties.${unknown}.`
    : nearest(unknown, names);
}

/** Says what is wrong with an expression, in a sentence for its author. Returns undefined if it compiles. */
export function expressionProblem(source: string, variables: Variables, type?: 'bool'): string | undefined {
  try {
    compile(source, variables, type);
    return undefined;
  } catch (error) {
    const summary = firstLineOfError(error);
    const unknown = /^Unknown variable: (\w+)/.exec(summary)?.[1];
    const hint = unknown ? hintOnVariable(unknown, Object.keys(variables)) : hintOnSpaces(source);
    return `Bad expression ${quoted(source.replace(/(?<=^.{200}).+/s, '…'))}: ${summary.replace(/(?<!\?)$/, '.')}${hint}`;
  }
}

/**
 * Copies a value with its whole numbers turned into BigInts, which is how the CEL library represents an int. It
 * would take any other number for a double.
 */
export function celValue(value: unknown): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(celValue);
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  const entries = [];
  // `for…in` includes inherited fields, because amqplib keeps an outgoing message's headers on the prototype. A
  // decoded Avro record has methods there, which are skipped.
  for (const name in value) {
    const field = (value as Record<string, unknown>)[name];
    if (field !== undefined && typeof field !== 'function') entries.push([name, celValue(field)]);
  }
  return Object.fromEntries(entries);
}
