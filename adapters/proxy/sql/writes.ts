// Reads INSERT, UPDATE, DELETE and MERGE. Each range starts at the verb.
import { assignsConstants } from './expressions.js';
import { slotsIn } from './slots.js';
import type { Action } from './statement.js';
import type { Range, Syntax } from './syntax.js';

const modifiers = ['low_priority', 'high_priority', 'delayed', 'quick', 'ignore', 'into', 'from', 'only'];

const targetOf = (syntax: Syntax, verb: number): { name: string; end: number } =>
  syntax.qualifiedName(syntax.skip(verb + 1, ...modifiers));

function conflictClause(syntax: Syntax, [from, to]: Range): number {
  let at = syntax.find([from, to], 'on');
  while (at < to && !['conflict', 'duplicate'].includes(syntax.key(at + 1)))
    at = syntax.find([at + 1, to], 'on');
  return at;
}

function insert(syntax: Syntax, [from, end]: Range): Action {
  const to = syntax.find([from, end], 'returning');
  const target = targetOf(syntax, from);
  let at = syntax.key(target.end) === 'as' ? target.end + 2 : target.end;
  const columns = syntax.names(at);
  if (columns) at = syntax.after(at);
  if (syntax.key(at) === 'overriding') at += 3;
  const conflict = conflictClause(syntax, [at, to]);
  const tuples = ['values', 'value'].includes(syntax.key(at)) ? syntax.tuples(at) : [];
  const afterRows = syntax.after(tuples.at(-1) ?? at);
  // MySQL may name the new row after its values, and PostgreSQL always calls it `excluded`.
  const newRow =
    tuples.length > 0 && syntax.key(afterRows) === 'as' ? syntax.name(afterRows + 1) : 'excluded';
  const hasOwnRows = tuples.length > 0 ? afterRows >= to : ['default', 'set'].includes(syntax.key(at));

  let kind: Action['kind'] = syntax.key(from) === 'replace' ? 'upsert' : 'insert';
  const update = syntax.find([conflict, to], 'update');
  if (update < to) {
    const assignments = [syntax.skip(update + 1, 'set'), syntax.find([update, to], 'where')] as const;
    kind = assignsConstants(syntax, assignments, newRow) ? 'upsert' : 'update';
  }
  const mayIgnore = syntax.find([from, target.end], 'ignore') < target.end;
  return {
    kind,
    verb: syntax.key(from).toUpperCase(),
    target: target.name,
    slots: slotsIn(syntax, [at, conflict], columns),
    rows: Math.max(1, tuples.length),
    isUnconditional: hasOwnRows && conflict === to && !mayIgnore,
    // The branches of a UNION are rows that are not told apart here.
    isPartlyUnread: syntax.find([at, conflict], 'union') < conflict,
  };
}

function update(syntax: Syntax, [from, end]: Range): Action {
  const to = syntax.find([from, end], 'returning');
  const set = syntax.find([from, to], 'set');
  const target = targetOf(syntax, from);
  // MySQL can update several tables at once, and only the first is named here.
  const hasOneTarget = syntax.find([target.end, set], ',', 'join') === set;
  return {
    kind: hasOneTarget ? 'update' : 'function',
    verb: 'UPDATE',
    target: hasOneTarget ? target.name : '',
    slots: slotsIn(syntax, [from, to]),
    isIdempotent:
      hasOneTarget &&
      assignsConstants(syntax, [set + 1, syntax.find([set, to], 'from', 'where', 'order', 'limit')]),
  };
}

const deletion = (syntax: Syntax, [from, to]: Range): Action => ({
  kind: 'delete',
  verb: 'DELETE',
  target: targetOf(syntax, from).name,
  slots: slotsIn(syntax, [from, syntax.find([from, to], 'returning')]),
});

function merge(syntax: Syntax, [from, end]: Range): Action {
  const to = syntax.find([from, end], 'returning');
  const on = syntax.find([from, to], 'on');
  const source = syntax.name(syntax.key(on - 1) === ')' ? syntax.partner(on - 1) - 1 : on - 1);
  const kinds = new Set<Action['kind']>();
  for (let at = syntax.find([on, to], 'then'); at < to;) {
    const verb = syntax.key(at + 1);
    const next = syntax.find([at + 1, to], 'then');
    if (verb === 'insert' || verb === 'delete') kinds.add(verb);
    if (verb === 'update') {
      const when = syntax.find([at, next], 'when');
      const isWhole = when === to || ['matched', 'not'].includes(syntax.key(when + 1));
      kinds.add(isWhole && assignsConstants(syntax, [at + 3, when], source) ? 'upsert' : 'update');
    }
    at = next;
  }
  if (kinds.has('upsert')) kinds.delete('insert');
  const [only] = kinds;
  return {
    kind: only && kinds.size === 1 ? only : 'update',
    verb: 'MERGE',
    target: targetOf(syntax, from).name,
    slots: slotsIn(syntax, [from, to]),
    rows: 1,
  };
}

export const writeReaders = new Map([
  ['insert', insert],
  ['replace', insert],
  ['update', update],
  ['delete', deletion],
  ['merge', merge],
]);
