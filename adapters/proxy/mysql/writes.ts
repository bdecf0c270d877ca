// The forms of INSERT, UPDATE, DELETE and LOAD DATA that only MySQL has. The others are read in ../sql/.
import { actionsOfQuery, mainPart } from '../sql/query.js';
import type { Action } from '../sql/statement.js';
import { type Range, Syntax } from '../sql/syntax.js';
import type { Counting, Meaning } from './statement.js';

const modifiers = ['low_priority', 'high_priority', 'delayed', 'quick', 'ignore'];
const joinWords = ['join', 'straight_join', ','];
/** The most tables that the server joins. */
const maxTables = 61;

/** `PARTITION (p0)` stands between a table and its columns, and says nothing that is needed here. */
function withoutPartitions(syntax: Syntax): Syntax {
  const at = syntax.find([0, syntax.tokens.length], 'partition');
  if (syntax.key(at + 1) !== '(') return syntax;
  return new Syntax(syntax.tokens.toSpliced(at, syntax.after(at + 1) - at), syntax.dialect);
}

/** The tables of a join, by their aliases or else by their own names. */
function tablesIn(syntax: Syntax, [from, to]: Range): Map<string, string> {
  const tables = new Map<string, string>();
  for (let at = from; at < to && tables.size < maxTables; at = syntax.find([at, to], ...joinWords) + 1) {
    at = syntax.skip(at, '(');
    if (['select', 'with'].includes(syntax.key(at))) {
      at = syntax.after(at - 1);
      continue;
    }
    const { name, end } = syntax.qualifiedName(at);
    if (name === '') continue;
    // A keyword such as JOIN is taken for an alias too, which does no harm, since nothing refers to it.
    const alias = syntax.name(syntax.skip(end, 'as'));
    for (const each of [name, syntax.name(end - 1) ?? name]) if (!tables.has(each)) tables.set(each, name);
    if (alias !== undefined) tables.set(alias, name);
  }
  return tables;
}

/** One action for each table. The server gives one count for all, so with several it tells nothing of any. */
function forEach(
  write: Action,
  kind: Action['kind'],
  tables: readonly (string | undefined)[],
  isSure = true,
): Action[] {
  const targets = [...new Set(tables)];
  if (targets.length === 0 || targets.includes(undefined))
    return [{ ...write, kind: 'function', target: '' }];
  const count = targets.length === 1 && isSure ? (write.count ?? 'own') : 'hidden';
  return targets.map((target = '') => ({ ...write, kind, target, count, isIdempotent: false }));
}

function update(syntax: Syntax, [from, to]: Range, write: Action): Action[] {
  if (write.kind !== 'function') return [write];
  const set = syntax.find([from, to], 'set');
  const tables = tablesIn(syntax, [syntax.skip(from + 1, ...modifiers), set]);
  const owners = syntax.items([set + 1, syntax.find([set, to], 'where')]).map(([at]) => {
    const { name } = syntax.qualifiedName(at);
    return name.slice(0, Math.max(0, name.lastIndexOf('.')));
  });
  // A column with no table before it may be of any of them.
  if (owners.includes('')) return forEach(write, 'update', [...tables.values()], false);
  return forEach(
    write,
    'update',
    owners.map((owner) => tables.get(owner)),
  );
}

/** Several tables are named as in `DELETE a, b FROM …` or as in `DELETE FROM a, b USING …`. */
function deletion(syntax: Syntax, [verb, to]: Range, write: Action): Action[] {
  const start = syntax.skip(verb + 1, ...modifiers);
  const hasFrom = syntax.key(start) === 'from';
  const end = syntax.find([start, to], hasFrom ? 'using' : 'from');
  if (end === to) return [write];
  const tables = tablesIn(syntax, [end + 1, syntax.find([end, to], 'where')]);
  const named = syntax.items([hasFrom ? start + 1 : start, end]).map(([at]) => syntax.qualifiedName(at).name);
  return forEach(
    write,
    'delete',
    named.map((name) => tables.get(name)),
  );
}

/** Whether each assignment gives a column its own value, as `id = id` and `id = LAST_INSERT_ID(id)` do. */
const changesNothing = (syntax: Syntax, assignments: Range, table: string): boolean =>
  syntax.items(assignments).every(([from, to]) => {
    const column = syntax.qualifiedName(from);
    const isWrapped = syntax.key(column.end + 1) === 'last_insert_id';
    const value = syntax.qualifiedName(column.end + (isWrapped ? 3 : 1));
    const own = syntax.name(column.end - 1)?.toLowerCase();
    const spellings = [own, `${table}.${own}`, `${table.split('.').at(-1)}.${own}`].map((each) =>
      each?.toLowerCase(),
    );
    return value.end + Number(isWrapped) === to && spellings.includes(value.name.toLowerCase());
  });

function insert(syntax: Syntax, [from, to]: Range, write: Action): { action: Action; counting?: Counting } {
  if (write.verb === 'REPLACE') return { action: write, counting: 'replace' };
  if (write.kind === 'insert') return { action: write };
  const assignments = [syntax.find([from, to], 'update') + 1, syntax.find([from, to], 'returning')] as const;
  return changesNothing(syntax, assignments, write.target)
    ? { action: { ...write, kind: 'insert' }, counting: 'keepDuplicate' }
    : { action: write, counting: 'onDuplicate' };
}

/** `isCounted` is false if the server's answer will not count the rows. */
export function query(whole: Syntax, isCounted: boolean): Meaning {
  const syntax = withoutPartitions(whole);
  const main = mainPart(syntax, [0, syntax.tokens.length]);
  const actions = actionsOfQuery(syntax, [0, syntax.tokens.length], isCounted);
  const [first, ...calls] = actions;
  if (first?.count === undefined) return { actions };
  // The value of a @variable is not on the wire.
  const hasVariables = syntax.tokens.some(({ key }) => key.endsWith('@') && !key.endsWith('@@'));
  const write = hasVariables ? { ...first, isPartlyUnread: true } : first;
  if (write.verb === 'UPDATE')
    return { actions: [...update(syntax, main, write), ...calls], counting: 'update' };
  if (write.verb === 'DELETE') return { actions: [...deletion(syntax, main, write), ...calls] };
  const { action, counting } = insert(syntax, main, write);
  const afterModifiers = syntax.skip(main[0] + 1, ...modifiers);
  return {
    actions: [action, ...calls],
    counting,
    ignoresErrors: syntax.find([main[0], afterModifiers], 'ignore') < afterModifiers,
  };
}

/** The rows of a LOAD DATA or LOAD XML are in a file, which is not read. */
export function load(syntax: Syntax): Meaning {
  const into = syntax.find([0, syntax.tokens.length], 'into');
  const kind = syntax.key(into - 1) === 'replace' ? 'upsert' : 'insert';
  const target = syntax.qualifiedName(syntax.skip(into + 1, 'table')).name;
  return { actions: [{ kind, verb: 'LOAD', target, slots: [], count: 'own', isPartlyUnread: true }] };
}
