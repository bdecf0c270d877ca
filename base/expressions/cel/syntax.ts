import { messageOf } from '../../errors.js';
import { cel } from './library.js';

/** A node of CEL's syntax tree. CEL represents an operator as a function call, and a loop as a "comprehension". */
export type Node = NonNullable<ReturnType<ReturnType<typeof cel>['parse']>['expr']>;

const maxSourceLength = 10_000;
const maxDepth = 250;
const tooDeep = `It is nested more than ${maxDepth} deep`;

/** Whether CEL reserves this word, so that no variable can have it as its name. */
export const isCelWord = (name: string): boolean =>
  /^(as|bool|break|bytes|cel|const|continue|double|dyn|else|false|for|function|google|if|import|in|int|let|list|loop|map|namespace|null|null_type|optional|package|return|string|true|type|uint|var|void|while|prototype|__proto__)$/.test(
    name,
  );

const nodeOf = (id: bigint, exprKind: Node['exprKind']): Node => ({
  $typeName: 'cel.expr.Expr',
  id,
  exprKind,
});

export const callOf = (id: bigint, name: string, args: Node[]): Node =>
  nodeOf(id, { case: 'callExpr', value: { $typeName: 'cel.expr.Expr.Call', function: name, args } });

export const stringLiteralOf = (id: bigint, value: string): Node =>
  nodeOf(id, {
    case: 'constExpr',
    value: { $typeName: 'cel.expr.Constant', constantKind: { case: 'stringValue', value } },
  });

export const identifierOf = (node: Node | undefined): string | undefined =>
  node?.exprKind.case === 'identExpr' ? node.exprKind.value.name : undefined;

export const constantOf = (node: Node | undefined): unknown =>
  node?.exprKind.case === 'constExpr' ? node.exprKind.value.constantKind.value : undefined;

export function childrenOf({ exprKind: { case: kind, value } }: Node): Node[] {
  const present = (...nodes: (Node | undefined)[]): Node[] => nodes.filter((node) => node !== undefined);
  if (kind === 'selectExpr') return present(value.operand);
  if (kind === 'callExpr') return present(value.target, ...value.args);
  if (kind === 'listExpr') return value.elements;
  if (kind === 'structExpr')
    return value.entries.flatMap((entry) =>
      present(entry.keyKind.case === 'mapKey' ? entry.keyKind.value : undefined, entry.value),
    );
  return kind === 'comprehensionExpr'
    ? present(value.iterRange, value.accuInit, value.loopCondition, value.loopStep, value.result)
    : [];
}

const isDeeperThan = (node: Node, depth: number): boolean =>
  depth < 0 || childrenOf(node).some((child) => isDeeperThan(child, depth - 1));

export const nodesOf = (node: Node): Node[] => [node, ...childrenOf(node).flatMap(nodesOf)];

/**
 * Adds `cel.bind(name, value, result)`, which the library lacks. CEL defines it as a loop over an empty list whose
 * accumulator is called `name` and starts as `value`, so the call is rewritten to that loop.
 */
function expandBinding(node: Node): void {
  if (node.exprKind.case !== 'callExpr') return;
  const { function: name, target, args } = node.exprKind.value;
  const [variable, accuInit, result] = args;
  const accuVar = identifierOf(variable);
  if (name !== 'bind' || identifierOf(target) !== 'cel' || args.length !== 3) return;
  if (!variable || !accuInit || !result || accuVar === undefined) return;
  const iterRange = nodeOf(node.id, {
    case: 'listExpr',
    value: { $typeName: 'cel.expr.Expr.CreateList', elements: [], optionalIndices: [] },
  });
  node.exprKind = {
    case: 'comprehensionExpr',
    value: {
      $typeName: 'cel.expr.Expr.Comprehension',
      iterVar: '',
      iterVar2: '',
      iterRange,
      accuVar,
      accuInit,
      loopCondition: variable,
      loopStep: variable,
      result,
    },
  };
}

/**
 * The parser reads `strings.quote(text)` as a method of a variable `strings`. This turns it into a call of one
 * function.
 */
function joinNamespace({ exprKind: { case: kind, value } }: Node): void {
  if (kind !== 'callExpr' || identifierOf(value.target) !== 'strings' || value.function !== 'quote') return;
  value.function = 'strings.quote';
  delete value.target;
}

/**
 * Parses CEL. Throws an error that is worded for the author if the source is not valid, or is too long or too deep.
 */
export function parse(source: string): Node {
  if (source.length > maxSourceLength) throw new Error(`It is longer than ${maxSourceLength} characters`);
  let root;
  try {
    root = cel().parse(source).expr;
  } catch (error) {
    if (error instanceof RangeError) throw new Error(tooDeep, { cause: error });
    // The parser reports the last position up to which the source was valid. The mistake may lie further on, so the
    // message quotes the text from there.
    const column = /^<input>:1:(\d+): found/.exec(messageOf(error))?.[1];
    const rest = column === undefined ? '' : source.slice(Number(column) - 1).trim();
    const reason = rest
      ? `It cannot be read as CEL from ${JSON.stringify(rest.slice(0, 40))} on`
      : `It cannot be read as CEL: ${messageOf(error).replace(/^<input>:[\d:]+ /, '')}`;
    throw new Error(reason, { cause: error });
  }
  if (!root) throw new Error('It is empty');
  if (isDeeperThan(root, maxDepth)) throw new Error(tooDeep);
  for (const node of nodesOf(root)) {
    expandBinding(node);
    joinNamespace(node);
  }
  return root;
}

/** The names of the variables that an expression reads, without those that its own loops declare. */
export function variablesIn(node: Node, bound: readonly string[] = []): string[] {
  const name = identifierOf(node);
  if (name !== undefined) return bound.includes(name) || isCelWord(name) ? [] : [name];
  const loop = node.exprKind.case === 'comprehensionExpr' ? node.exprKind.value : undefined;
  const names = childrenOf(node).flatMap((child) =>
    variablesIn(
      child,
      loop && child !== loop.iterRange && child !== loop.accuInit
        ? [...bound, loop.iterVar, loop.accuVar]
        : bound,
    ),
  );
  return [...new Set(names)];
}

/** Returns `['body', 'items', '0']` for `body.items[0]`, and undefined for an expression that is not a plain path. */
export function pathOf(node: Node | undefined): string[] | undefined {
  if (!node) return undefined;
  const { case: kind, value } = node.exprKind;
  if (kind === 'identExpr') return [value.name];
  if (kind === 'selectExpr') return pathOf(value.operand)?.concat(value.field);
  if (kind !== 'callExpr' || value.function !== '_[_]') return undefined;
  const index = constantOf(value.args[1]);
  return typeof index === 'string' || typeof index === 'bigint'
    ? pathOf(value.args[0])?.concat(String(index))
    : undefined;
}

/**
 * How a user writes the function that CEL knows by this name: `+` for `_+_`, `in` for `@in`, and `size()` for
 * `size`.
 */
export const spellingOf = (name: string): string =>
  /^[a-z]/.test(name) ? `${name}()` : name.replace(/[_@]/g, '');
