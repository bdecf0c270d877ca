// What the expressions of a statement depend on, and what they may do.
import { wordSet } from './dialect.js';
import type { Range, Syntax } from './syntax.js';

/** Words that a bracket may follow without being a call. */
const syntaxWords = wordSet(`
  against all and any array as asymmetric between bernoulli by case cast conflict cube distinct else escape except exists
  filter first from group grouping having ilike in index insert intersect interval is join key lateral like limit
  materialized next not of offset on only operator or over overlaps partition repeatable returning rollup row select set
  sets similar some symmetric system table then to union using value values varying when where with zone`);

const constantWords = wordSet(`
  and array at case cast current_date current_time current_timestamp current_user date double else end false interval is
  localtime localtimestamp not null or precision row then time timestamp timestamptz true varying when with without zone`);

/** Where the name that ends at an index starts, with its schema. */
function startOfName(syntax: Syntax, last: number): number {
  let first = last;
  while (syntax.key(first - 1) === '.' && syntax.name(first - 2) !== undefined) first -= 2;
  return first;
}

/** A bracket after a name may also hold a type's length, or the columns of a table, an alias or a CTE. */
function isCall(syntax: Syntax, first: number, open: number): boolean {
  const [before, after] = [syntax.key(first - 1), syntax.after(open)];
  if (first === open - 1 && syntaxWords.has(syntax.key(first))) return false;
  if (['::', 'as', 'into', 'insert', 'ignore', 'replace', 'ordinality'].includes(before)) return false;
  if (before === ')') return ['on', 'operator'].includes(syntax.key(syntax.partner(first - 1) - 1));
  return (
    syntax.key(after) !== 'as' ||
    syntax.key(syntax.skip(after + 1, 'not', 'materialized')) !== '(' ||
    !['with', 'recursive', ','].includes(before) ||
    syntax.names(open) === undefined
  );
}

function builtInAt(syntax: Syntax, at: number): 'stable' | 'volatile' | undefined {
  const schema = syntax.key(at - 1) === '.' ? syntax.name(at - 2) : undefined;
  return syntax.dialect.builtIn(syntax.key(at) || (syntax.name(at) ?? ''), schema);
}

/** The functions that a range calls and that may write, each once. */
export function unknownFunctionsIn(syntax: Syntax, [from, to]: Range): string[] {
  const names = new Set<string>();
  for (let at = from; at < to; at++) {
    if (syntax.key(at + 1) !== '(' || syntax.name(at) === undefined) continue;
    const first = startOfName(syntax, at);
    if (isCall(syntax, first, at + 1) && !builtInAt(syntax, at)) names.add(syntax.qualifiedName(first).name);
  }
  return [...names];
}

function isConstant(syntax: Syntax, [from, to]: Range, newRow: string | undefined): boolean {
  for (let at = from; at < to; at++) {
    const key = syntax.key(at);
    // MySQL's @variable may change from run to run.
    if (key.includes('@')) return false;
    if (key === '::' || key === 'as') at = Math.max(at, syntax.qualifiedName(at + 1).end - 1);
    else if (syntax.name(at) === undefined || constantWords.has(key)) continue;
    else if (syntax.name(at) === newRow && syntax.key(at + 1) === '.') at += 2;
    // MySQL writes VALUES(total) for the new row's total.
    else if (key === 'values' && syntax.key(at + 1) === '(') at = syntax.partner(at + 1);
    else if (syntax.key(at + 1) !== '(' || builtInAt(syntax, at) !== 'stable') return false;
  }
  return true;
}

/**
 * Whether the assignments after a SET give the same result however often they run, because they read nothing of the old
 * row. `newRow` is the name by which they may refer to the row that was offered, such as `excluded`.
 */
export const assignsConstants = (syntax: Syntax, assignments: Range, newRow?: string): boolean =>
  syntax.items(assignments).every(([from, to]) => {
    const equals = syntax.find([from, to], '=');
    return equals < to && isConstant(syntax, [equals + 1, to], newRow);
  });
