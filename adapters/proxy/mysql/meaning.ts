// Says what one statement does to tables and to the transaction. It takes the statement to be valid.
import { wordSet } from '../sql/dialect.js';
import { unknownFunctionsIn } from '../sql/expressions.js';
import { controlOf, emptying, startsQuery } from '../sql/reader.js';
import { slotsIn, sourceOf } from '../sql/slots.js';
import { type Action, type Control, unknownAction } from '../sql/statement.js';
import { type Range, Syntax } from '../sql/syntax.js';
import type { Meaning } from './statement.js';
import { load, query } from './writes.js';

const inert: Meaning = { actions: [] };
const blockVerbs = wordSet('case declare for if loop repeat while <<');
const routines = ['procedure', 'function', 'trigger', 'event', 'package'];
/** These write no rows, and each commits the open transaction before it runs. */
const committingVerbs = wordSet('alter check flush grant install optimize rename repair revoke uninstall');
/** These write no rows, and some of their forms commit. */
const administeringVerbs = wordSet('backup cache change clone purge reset restart shutdown stop unlock');

const all = (syntax: Syntax): Range => [0, syntax.tokens.length];
const from = (syntax: Syntax, at: number): Syntax => new Syntax(syntax.tokens.slice(at), syntax.dialect);
const anything = (syntax: Syntax, verb = 'SQL'): Action => ({
  ...unknownAction,
  verb,
  slots: slotsIn(syntax, all(syntax)),
});

/** Whether a statement, which is given up to its first semicolon, is a compound one or may define a routine that has one. */
export function startsBlock(syntax: Syntax, hasMore: boolean): boolean {
  const verb = syntax.key(0);
  if (verb === 'begin') return syntax.skip(1, 'work') < syntax.tokens.length;
  if (blockVerbs.has(verb) || syntax.key(1) === ':') return true;
  if (!hasMore || (verb !== 'create' && verb !== 'alter')) return false;
  return routines.includes(syntax.key(syntax.find(all(syntax), 'table', 'view', 'index', ...routines)));
}

function control(syntax: Syntax): Meaning {
  const found = controlOf(syntax);
  if (!found) return inert;
  return { actions: [], control: 'name' in found ? { ...found, name: found.name?.toLowerCase() } : found };
}

/** Once it is prepared, any connection may commit it, or none. */
function xa(syntax: Syntax): Meaning {
  const controls: Partial<Record<string, Control>> = {
    prepare: { type: 'prepareTransaction' },
    commit: { type: 'prepareTransaction' },
    rollback: { type: 'rollback', chains: false },
  };
  const found = Object.hasOwn(controls, syntax.key(1)) ? controls[syntax.key(1)] : undefined;
  return found ? { actions: [], control: found } : inert;
}

function callsIn(syntax: Syntax): Action[] {
  const [target, other] = unknownFunctionsIn(syntax, [1, syntax.tokens.length]);
  if (target === undefined) return [];
  return [{ ...anything(syntax, syntax.key(0).toUpperCase()), target: other === undefined ? target : '' }];
}

function set(syntax: Syntax): Meaning {
  const meaning: Meaning = { actions: callsIn(syntax) };
  if (['password', 'default'].includes(syntax.key(1))) return { actions: [], implicitCommit: 'possible' };
  for (const [start, end] of syntax.items([1, syntax.tokens.length])) {
    const at = syntax.skip(start, '@@', 'session', 'local', '.');
    const [name, value] = [syntax.name(at)?.toLowerCase(), syntax.tokens[end - 1]?.text.toLowerCase() ?? ''];
    if (name === 'autocommit') {
      meaning.implicitCommit = 'possible';
      meaning.setsAutocommit = !['0', 'off', 'false'].includes(value);
    } else if (name === 'names') meaning.setsUtf8 = /^(utf8|binary)/i.test(syntax.tokens[at + 1]?.text ?? '');
    else if (['character', 'charset', 'character_set_client'].includes(name ?? ''))
      meaning.setsUtf8 = /^(utf8|binary)/.test(value);
    // A procedure or a trigger may store what a variable is given, and nothing else on the wire would show the value.
    else if (syntax.key(at) === '@' && meaning.actions.length === 0)
      meaning.actions = [anything(syntax, 'SET')];
  }
  return meaning;
}

function definition(syntax: Syntax): Meaning {
  const at = syntax.skip(1, 'or', 'replace');
  // The status tells whether a temporary object commits, and such a table is nobody's store.
  if (syntax.key(at) === 'temporary') return { actions: [], implicitCommit: 'possible' };
  const meaning: Meaning = { actions: [], implicitCommit: 'certain' };
  if (syntax.key(at) !== 'table' && syntax.key(at) !== 'tables') return meaning;
  if (syntax.key(0) === 'drop') return { ...meaning, ...emptying(syntax, at + 1) };
  const isFilled = syntax.tokens.some(({ key }) => key === 'select');
  return isFilled ? { ...meaning, actions: [anything(syntax)] } : meaning;
}

/** The string at an index, if it is all that there is up to `end`. */
const literalAt = (syntax: Syntax, at: number, end: number): string | undefined =>
  end === at + 1 && syntax.tokens[at]?.kind === 'literal' ? syntax.tokens[at].text : undefined;

function execute(syntax: Syntax): Meaning {
  const using = syntax.find(all(syntax), 'using');
  const sources = syntax.items([using + 1, syntax.tokens.length]).map(([at, end]) => {
    const token = end === at + 1 ? syntax.tokens[at] : undefined;
    return token && syntax.isValue(at) ? sourceOf(token) : token?.key === 'null' ? null : undefined;
  });
  const meaning = { actions: [], executes: { name: syntax.name(1)?.toLowerCase() ?? '', sources } };
  const isImmediate = syntax.key(1) === 'immediate' && using > 2;
  return isImmediate
    ? { ...meaning, dynamic: { name: undefined, text: literalAt(syntax, 2, using) } }
    : meaning;
}

/** MariaDB's ANALYZE runs the statement after it, and answers with its plan. */
function analyze(syntax: Syntax): Meaning {
  const at = syntax.key(1) === 'format' ? 4 : 1;
  if (syntax.key(at) === 'table' || !startsQuery(syntax.key(at)))
    return { actions: [], implicitCommit: 'certain' };
  return query(from(syntax, at), false);
}

function plainMeaningOf(syntax: Syntax): Meaning {
  const [verb, { length }] = [syntax.key(0), syntax.tokens];
  if (startsQuery(verb)) return query(syntax, true);
  if (verb === 'deallocate' || (verb === 'drop' && syntax.key(1) === 'prepare'))
    return { actions: [], deallocates: { name: syntax.name(2)?.toLowerCase() ?? '' } };
  switch (verb) {
    case 'start':
      return syntax.key(1) === 'transaction' ? control(syntax) : { actions: [], implicitCommit: 'possible' };
    case 'begin':
    case 'commit':
    case 'rollback':
    case 'savepoint':
    case 'release':
      return control(syntax);
    case 'xa':
      return xa(syntax);
    case 'set':
      return set(syntax);
    case 'do':
      return { actions: callsIn(syntax) };
    case 'call':
      return {
        actions: [{ ...anything(syntax, 'CALL'), target: syntax.qualifiedName(1).name }],
        mayCommit: true,
        results: 'untilOk',
      };
    case 'prepare':
      return {
        actions: [],
        dynamic: { name: syntax.name(1)?.toLowerCase() ?? '', text: literalAt(syntax, 3, length) },
      };
    case 'execute':
      return execute(syntax);
    case 'create':
    case 'drop':
      return definition(syntax);
    case 'truncate':
      return { ...emptying(syntax, 1), implicitCommit: 'certain' };
    case 'load':
      return syntax.key(1) === 'index' ? { actions: [], implicitCommit: 'possible' } : load(syntax);
    case 'lock':
      return { actions: [], implicitCommit: syntax.key(1) === 'instance' ? 'possible' : 'certain' };
    case 'analyze':
      return analyze(syntax);
    default:
      if (syntax.dialect.inertVerbs.has(verb)) return inert;
      if (committingVerbs.has(verb)) return { actions: [], implicitCommit: 'certain' };
      return { actions: administeringVerbs.has(verb) ? [] : [anything(syntax)], implicitCommit: 'possible' };
  }
}

/** A block is given with all the statements that follow it, and counts as one procedure. */
export function meaningOf(syntax: Syntax, isBlock: boolean): Meaning {
  if (isBlock) return { actions: [anything(syntax)], mayCommit: true, results: 'all' };
  // MariaDB's JDBC driver gives a statement a timeout with SET STATEMENT … FOR.
  let at = 0;
  while (syntax.key(at) === 'set' && syntax.key(at + 1) === 'statement')
    at = syntax.find([at, syntax.tokens.length], 'for') + 1;
  return plainMeaningOf(at === 0 ? syntax : from(syntax, at));
}
