// Reads a SELECT or a write as a whole, with its CTEs and the functions that it calls.
import { unknownFunctionsIn } from './expressions.js';
import { slotsIn } from './slots.js';
import { type Action, type Slot, unknownAction, unreadStatement } from './statement.js';
import type { Range, Syntax } from './syntax.js';
import { writeReaders } from './writes.js';

/** Each CTE may take values from all the others, so the work grows with their number times the statement's tokens. */
const maxCtesTimesTokens = 4_000_000;
const maxNamedFunctions = 8;

export const queryVerbs = ['select', 'values', 'table', ...writeReaders.keys()];

function ctesIn(syntax: Syntax, [from, to]: Range): { name: string; body: Range }[] {
  const ctes = [];
  for (let at = from; at < to; at++) {
    if (syntax.key(at) !== 'as') continue;
    const open = syntax.skip(at + 1, 'not', 'materialized');
    if (syntax.key(open) !== '(') continue;
    const name = syntax.name(syntax.key(at - 1) === ')' ? syntax.partner(at - 1) - 1 : at - 1);
    ctes.push({ name: name ?? '', body: syntax.inside(open) });
  }
  return ctes;
}

/** The part of a query that follows its WITH clause. */
export function mainPart(syntax: Syntax, [from, to]: Range): Range {
  if (syntax.key(from) !== 'with') return [from, to];
  let at = syntax.find([from, to], ...queryVerbs);
  // A CTE may itself be named `update`.
  while (at < to && ['with', 'recursive', ','].includes(syntax.key(at - 1)))
    at = syntax.find([at + 1, to], ...queryVerbs);
  return [at, to];
}

/** The values of the CTEs that a range refers to, any of which may end up in its rows. */
function borrowedSlots(syntax: Syntax, [from, to]: Range, ctes: Map<string, readonly Slot[]>): Slot[] {
  if (ctes.size === 0) return [];
  const names = new Set<string>();
  for (let at = from; at < to; at++)
    if (['from', 'join', 'using', 'table', ','].includes(syntax.key(at - 1)))
      names.add(syntax.name(at) ?? '');
  const slots = new Set<Slot>();
  for (const name of names) for (const slot of ctes.get(name) ?? []) slots.add(slot);
  return [...slots];
}

function writesIn(syntax: Syntax, range: Range, isCounted: boolean): readonly Action[] {
  const ctes = ctesIn(syntax, range);
  if (ctes.length * syntax.tokens.length > maxCtesTimesTokens) return unreadStatement.actions;
  const writes: Action[] = [];
  const slotsOfCtes = new Map<string, readonly Slot[]>();
  for (const { name, body } of [...ctes, { name: undefined, body: range }]) {
    const main = mainPart(syntax, body);
    const write = writeReaders.get(syntax.key(main[0]))?.(syntax, main);
    if (!write && name === undefined) break;
    const own = write?.slots ?? slotsIn(syntax, body);
    // A CTE with a WITH of its own has values there too.
    const inner = write && name !== undefined ? slotsIn(syntax, [body[0], main[0]]) : [];
    const slots = own.concat(inner, borrowedSlots(syntax, name === undefined ? main : body, slotsOfCtes));
    if (name !== undefined) slotsOfCtes.set(name, slots);
    if (!write) continue;
    write.slots = slots;
    write.count = name === undefined && isCounted ? 'own' : 'hidden';
    writes.push(write);
  }
  return writes;
}

/** The first table that a query reads. */
function tableRead(syntax: Syntax, range: Range): string {
  const from = syntax.find(mainPart(syntax, range), 'from', 'table');
  const { name, end } = syntax.qualifiedName(syntax.skip(from + 1, 'only'));
  return syntax.key(end) === '(' ? '' : name;
}

/** `isCounted` is false if the server's answer will not count the query's rows, as under EXPLAIN ANALYZE. */
export function actionsOfQuery(syntax: Syntax, range: Range, isCounted: boolean): readonly Action[] {
  const writes = writesIn(syntax, range, isCounted);
  const functions = unknownFunctionsIn(syntax, range);
  if (functions.length > maxNamedFunctions) functions.splice(maxNamedFunctions, Infinity, '');
  // SELECT INTO makes a table and fills it.
  const main = mainPart(syntax, range);
  const into = syntax.key(main[0]) === 'select' ? syntax.find(main, 'into') : main[1];
  const fillsTable = into < main[1] && syntax.name(into + 1) !== undefined;
  if (writes.length > 0 && functions.length === 0 && !fillsTable) return writes;
  const slots = slotsIn(syntax, range);
  const actions = [
    ...writes,
    ...functions.map((target): Action => ({ kind: 'function', verb: 'SELECT', target, slots })),
  ];
  if (fillsTable) actions.push({ ...unknownAction, slots });
  return actions.length > 0
    ? actions
    : [{ kind: 'read', verb: 'SELECT', target: tableRead(syntax, range), slots }];
}
