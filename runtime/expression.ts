import { createRequire } from 'node:module';
import { type ASTNode, Environment, serialize } from '@marcbachmann/cel-js';
import type { RE2JS } from 're2js';
import { messageOf } from '../schemas/errors.js';
import { hintOnSpaces, isNear, nearest, quoted } from '../schemas/text.js';

/** Throws when it can't be evaluated. */
export type Expression = (variables: object) => unknown;

/** The variables of an expression, each with its CEL type. */
export type Variables = Readonly<Record<string, string>>;

const maxSourceLength = 10_000;
const maxPatterns = 1000;
const patterns = new Map<string, RE2JS>();

/** CEL's `matches` is RE2, which never backtracks. The library's is a JavaScript RegExp, which does. */
function matchesLinearly(text: string, source: string): boolean {
  let pattern = patterns.get(source);
  if (!pattern) {
    if (patterns.size >= maxPatterns) patterns.clear();
    // Few expressions need it, and each probed process would pay for loading it.
    const library = createRequire(import.meta.url)('re2js') as { RE2JS: typeof RE2JS };
    patterns.set(source, (pattern = library.RE2JS.compile(source)));
  }
  return pattern.matcher(text).find();
}

const maxItemsVisited = 200_000;
const loops = new Set(['all', 'exists', 'exists_one', 'map', 'filter']);
let itemsVisited = 0;

/** Stands before each loop, so that loops within loops can't take hours. */
function metered(items: unknown): unknown {
  itemsVisited +=
    1 +
    (Array.isArray(items)
      ? items.length
      : items instanceof Map
        ? items.size
        : Object.keys(items ?? {}).length);
  if (itemsVisited > maxItemsVisited) throw new Error(`It loops over more than ${maxItemsVisited} items`);
  return items;
}

const arithmetic: Record<string, (left: number, right: number) => number> = {
  '+': (left, right) => left + right,
  '-': (left, right) => left - right,
  '*': (left, right) => left * right,
  '/': (left, right) => left / right,
  '%': (left, right) => left % right,
};

const noVariables = {};
const environments = new WeakMap<Variables, Environment>();

function environmentFor(variables: Variables): Environment {
  let environment = environments.get(variables);
  if (environment) return environment;
  environment = new Environment({ homogeneousAggregateLiterals: false });
  environment.registerFunction('string.matchesLinearly(string): bool', matchesLinearly);
  environment.registerFunction('metered(dyn): dyn', metered);
  // JSON doesn't tell 3 from 3.0, so arithmetic must take either.
  for (const [operator, apply] of Object.entries(arithmetic)) {
    const mixed = (left: unknown, right: unknown): number => apply(Number(left), Number(right));
    environment.registerOperator(`int ${operator} double: double`, mixed);
    environment.registerOperator(`double ${operator} int: double`, mixed);
  }
  for (const [name, type] of Object.entries(variables)) environment.registerVariable(name, type);
  environments.set(variables, environment);
  return environment;
}

function* nodesOf(value: unknown): Generator<ASTNode> {
  if (Array.isArray(value)) for (const item of value) yield* nodesOf(item);
  else if (typeof value === 'object' && value !== null && 'op' in value) {
    yield value as ASTNode;
    yield* nodesOf((value as ASTNode).args);
  }
}

function pathOf(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op === '.') return pathOf(node.args[0])?.concat(node.args[1]);
  if (node.op !== '[]' || node.args[1].op !== 'value') return undefined;
  const index = node.args[1].args;
  return typeof index === 'string' || typeof index === 'bigint'
    ? pathOf(node.args[0])?.concat(String(index))
    : undefined;
}

/** The longest paths that an expression reads, such as `['lifecycles', 'lost']`. */
export function pathsIn(source: string, variables: Variables): string[][] {
  const paths = [...nodesOf(environmentFor(variables).parse(source).ast)].flatMap((node) => {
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

/** The variables that it reads, whatever they are. None if it doesn't parse. */
export function namesIn(source: string): string[] {
  let nodes;
  try {
    nodes = [...nodesOf(environmentFor(noVariables).parse(source).ast)];
  } catch {
    return [];
  }
  const bound = nodes.flatMap((node) =>
    node.op === 'rcall' && [...loops, 'bind'].includes(node.args[0]) ? node.args[2].slice(0, 1) : [],
  );
  const names = nodes.flatMap((node) => (node.op === 'id' && !isCelWord(node.args) ? [node.args] : []));
  return [...new Set(names)].filter((name) => !bound.some((node) => node.args === name));
}

/** CEL keeps these for itself, so no variable can have such a name. */
export const isCelWord = (name: string): boolean =>
  /^(as|bool|break|bytes|cel|const|continue|double|dyn|else|false|for|function|google|if|import|in|int|let|list|loop|map|namespace|null|null_type|optional|package|return|string|true|type|uint|var|void|while|prototype|__proto__)$/.test(
    name,
  );

export const valueAt = (root: unknown, path: readonly string[]): unknown =>
  path.reduce((value, part) => (value as Partial<Record<string, unknown>> | undefined)?.[part], root) ?? null;

/** A misspelt field would otherwise show only later, as a check that could not be evaluated. Lists aren't looked into. */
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

/** The library's messages go on to draw the source over several lines. */
export const summaryOf = (error: unknown): string => messageOf(error).split('\n', 1).join('');

/** Throws if the source doesn't parse, or doesn't fit the variables' types. */
export function compile(source: string, variables: Variables, resultType?: 'bool'): Expression {
  if (source.length > maxSourceLength) throw new Error(`It is longer than ${maxSourceLength} characters`);
  const environment = environmentFor(variables);
  const checked = environment.check(source);
  if (checked.error) throw checked.error;
  if (resultType && checked.type !== resultType && checked.type !== 'dyn') {
    throw new Error(`It gives a value of type ${checked.type}, not true or false`);
  }
  const parsed = environment.parse(source);
  const calls = [...nodesOf(parsed.ast)].filter((node) => node.op === 'rcall');
  const matches = calls.filter((call) => call.args[0] === 'matches');
  for (const call of matches) {
    const [pattern] = call.args[2];
    if (pattern?.op === 'value' && typeof pattern.args === 'string') matchesLinearly('', pattern.args);
    call.args[0] = 'matchesLinearly';
  }
  const looping = calls.filter((call) => loops.has(call.args[0]));
  for (const call of looping) call.args[1] = { op: 'call', args: ['metered', [call.args[1]]] } as ASTNode;
  const evaluate = matches.length + looping.length > 0 ? environment.parse(serialize(parsed.ast)) : parsed;
  return (values) => {
    itemsVisited = 0;
    const result: unknown = evaluate(values);
    if (resultType && typeof result !== 'boolean') throw new Error('It gives neither true nor false');
    return result;
  };
}

function hintOnVariable(unknown: string, names: readonly string[]): string {
  const isField = names.includes('properties') && !names.some((name) => isNear(unknown, name));
  return isField
    ? ` A field of a message is read as body.${unknown}, headers.${unknown} or properties.${unknown}.`
    : nearest(unknown, names);
}

/** What is wrong with the source, in a sentence for its author. */
export function expressionProblem(source: string, variables: Variables, type?: 'bool'): string | undefined {
  try {
    compile(source, variables, type);
    return undefined;
  } catch (error) {
    const summary = summaryOf(error);
    const unknown = /^Unknown variable: (\w+)/.exec(summary)?.[1];
    const hint = unknown ? hintOnVariable(unknown, Object.keys(variables)) : hintOnSpaces(source);
    return `Bad expression ${quoted(source.replace(/(?<=^.{200}).+/s, '…'))}: ${summary}.${hint}`;
  }
}

/** CEL's integers are BigInts: without this, `count + 1` would mix a double with an integer. */
export function celValue(value: unknown): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(celValue);
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  const entries = [];
  // amqplib keeps an outgoing message's headers on the prototype.
  for (const name in value) {
    const field = (value as Record<string, unknown>)[name];
    if (field !== undefined) entries.push([name, celValue(field)]);
  }
  return Object.fromEntries(entries);
}
