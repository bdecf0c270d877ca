import { readCopy } from './copy-statement.js';
import type { Dialect } from './dialect.js';
import { actionsOfQuery, queryVerbs } from './query.js';
import { shapeOf } from './shape.js';
import { operandAt, slotsIn, sourceOf } from './slots.js';
import { type Action, type Control, type Statement, unknownAction, unreadStatement } from './statement.js';
import { type Range, Syntax } from './syntax.js';
import { TextCache } from './text-cache.js';
import { type Token, tokenize } from './tokenizer.js';

type Meaning = Omit<Statement, 'offset' | 'shape'>;

const inert: Meaning = { actions: [] };

/** A semicolon ends no statement in brackets, as in CREATE RULE, or in a function's BEGIN ATOMIC … END. */
function split(tokens: Token[]): Token[][] {
  const statements: Token[][] = [];
  let [from, brackets, blocks] = [0, 0, 0];
  for (let at = 0; at <= tokens.length; at++) {
    const key = tokens[at]?.key;
    const isLabel = tokens[at - 1]?.key === '.' || tokens[at - 1]?.key === 'as';
    if (key === '(') brackets++;
    else if (key === ')') brackets--;
    else if (key === 'atomic' && tokens[at - 1]?.key === 'begin' && tokens[from]?.key === 'create') blocks++;
    else if (blocks > 0 && !isLabel && (key === 'case' || key === 'end')) blocks += key === 'case' ? 1 : -1;
    else if (key === undefined || (key === ';' && brackets <= 0 && blocks === 0)) {
      if (at > from) statements.push(tokens.slice(from, at));
      from = at + 1;
    }
  }
  return statements;
}

export function controlOf(syntax: Syntax): Control | undefined {
  const [verb, second, { length }] = [syntax.key(0), syntax.key(1), syntax.tokens];
  const name = syntax.name(length - 1);
  const chain = syntax.find([0, length], 'chain');
  const chains = chain < length && syntax.key(chain - 1) === 'and';
  if (verb === 'savepoint' || verb === 'release') return { type: verb, name };
  if (verb === 'begin' || (verb === 'start' && second === 'transaction')) return { type: 'begin' };
  if (verb === 'prepare')
    return second === 'transaction' && syntax.isValue(2) ? { type: 'prepareTransaction' } : undefined;
  if (second === 'prepared') return undefined;
  if (verb === 'commit' || verb === 'end') return { type: 'commit', chains };
  return syntax.find([0, length], 'to') < length
    ? { type: 'rollbackTo', name }
    : { type: 'rollback', chains };
}

const unknown = (syntax: Syntax): Meaning => ({
  actions: [{ ...unknownAction, slots: slotsIn(syntax, [0, syntax.tokens.length]) }],
});

export const startsQuery = (key: string): boolean =>
  key === 'with' || key === '(' || queryVerbs.includes(key);

/** Reads the query that another statement wraps. */
const wrapped = (syntax: Syntax, range: Range): Meaning =>
  startsQuery(syntax.key(range[0]))
    ? { actions: actionsOfQuery(syntax, range, false) }
    : { actions: unreadStatement.actions };

function explain(syntax: Syntax): Meaning {
  const hasOptions = syntax.key(1) === '(' && !startsQuery(syntax.key(2));
  const from = hasOptions ? syntax.after(1) : syntax.skip(1, 'analyze', 'analyse', 'verbose');
  const runs = syntax.tokens
    .slice(0, from)
    .some(
      ({ text }, at) =>
        /^analy[sz]e$/i.test(text) && !/^(false|off|0)$/i.test(syntax.tokens[at + 1]?.text ?? ''),
    );
  if (runs) return wrapped(syntax, [from, syntax.tokens.length]);
  return { actions: [{ kind: 'read', verb: 'EXPLAIN', target: '', slots: [] }] };
}

export function emptying(syntax: Syntax, from: number): Meaning {
  const verb = syntax.key(0).toUpperCase();
  const tables = syntax.items([syntax.skip(from, 'table', 'if', 'exists'), syntax.tokens.length]);
  const targets = tables.map(([at]) => syntax.qualifiedName(syntax.skip(at, 'only')).name);
  return { actions: targets.map((target): Action => ({ kind: 'delete', verb, target, slots: [] })) };
}

function anonymousBlock({ tokens, dialect }: Syntax): Meaning {
  const code = tokens.filter(({ kind }) => kind === 'literal').map(({ text }) => text);
  const body = code.length > 0 ? tokenize(code.join('\n'), dialect) : [...tokens];
  if (!body) return { actions: unreadStatement.actions, mayCommit: true };
  return {
    actions: [{ ...unknownAction, verb: 'DO', slots: slotsIn(new Syntax(body, dialect), [0, body.length]) }],
    mayCommit: body.some(({ key }) => ['commit', 'rollback', 'call', 'do'].includes(key)),
  };
}

function creation(syntax: Syntax): Meaning {
  const { length } = syntax.tokens;
  const kind = syntax.key(
    syntax.skip(1, 'or', 'replace', 'global', 'local', 'temp', 'temporary', 'unlogged'),
  );
  // A function's body may hold the values that a later call writes, as in Sequelize's findOrCreate.
  if (kind === 'function' || kind === 'procedure') return { actions: anonymousBlock(syntax).actions };
  // Only CREATE TABLE … AS and CREATE MATERIALIZED VIEW fill what they make.
  const isFilled =
    (kind === 'table' || kind === 'materialized') && syntax.find([0, length], 'as', 'select') < length;
  return isFilled ? unknown(syntax) : inert;
}

function execute(syntax: Syntax): Meaning {
  const items = syntax.key(2) === '(' ? syntax.items(syntax.inside(2)) : [];
  const sources = items.map(([from, to]) => {
    const token = syntax.tokens[operandAt(syntax, from) ?? -1];
    if (token) return sourceOf(token);
    const word = to === from + 1 ? syntax.key(from) : '';
    return word === 'null' ? null : word === 'true' || word === 'false' ? word : undefined;
  });
  return { actions: [], executes: { name: syntax.name(1) ?? '', sources } };
}

function meaningOf(syntax: Syntax): Meaning {
  const verb = syntax.key(0);
  const { length } = syntax.tokens;
  const all: Range = [0, length];
  if (startsQuery(verb)) return { actions: actionsOfQuery(syntax, all, true) };
  switch (verb) {
    case 'begin':
    case 'start':
    case 'commit':
    case 'end':
    case 'rollback':
    case 'abort':
    case 'savepoint':
    case 'release': {
      const control = verb === 'start' && syntax.key(1) !== 'transaction' ? undefined : controlOf(syntax);
      return control ? { actions: [], control } : inert;
    }
    case 'prepare': {
      const control = controlOf(syntax);
      if (control) return { actions: [], control };
      const body = syntax.tokens.slice(syntax.find(all, 'as') + 1);
      const statement = startsQuery(body[0]?.key ?? '') ? statementOf(body, syntax.dialect) : unreadStatement;
      return { actions: [], prepares: { name: syntax.name(1) ?? '', statement } };
    }
    case 'execute':
      return execute(syntax);
    case 'deallocate':
      return {
        actions: [],
        deallocates: { name: syntax.key(length - 1) === 'all' ? undefined : syntax.name(length - 1) },
      };
    case 'discard':
      return syntax.key(1) === 'all' ? { actions: [], deallocates: { name: undefined } } : inert;
    case 'copy':
      return readCopy(syntax);
    case 'truncate':
      return emptying(syntax, 1);
    case 'drop':
      return syntax.key(1) === 'table' ? emptying(syntax, 1) : inert;
    case 'create':
      return creation(syntax);
    case 'call': {
      const target = syntax.qualifiedName(1).name;
      return {
        actions: [{ kind: 'function', verb: 'CALL', target, slots: slotsIn(syntax, all) }],
        mayCommit: true,
      };
    }
    case 'do':
      return anonymousBlock(syntax);
    case 'explain':
      return explain(syntax);
    case 'declare':
      return wrapped(syntax, [syntax.find(all, 'for') + 1, length]);
    default:
      return syntax.dialect.inertVerbs.has(verb) ? inert : unknown(syntax);
  }
}

function statementOf(tokens: readonly Token[], dialect: Dialect): Statement {
  const syntax = new Syntax(tokens, dialect);
  const meaning = meaningOf(syntax);
  return {
    offset: tokens[0]?.offset ?? 0,
    shape: meaning.actions.length > 0 ? shapeOf(syntax) : '',
    ...meaning,
  };
}

/**
 * Says what the statements in a text do. It is no parser: it finds the few clauses that tell a statement's target and
 * values, takes the text to be valid, and counts whatever it does not know as a write. It remembers recent texts.
 *
 * @example
 * const [insert] = new SqlReader(dialect).read("INSERT INTO orders (id) VALUES ('a'), ($1)");
 * insert.actions; // One insert into orders, with two rows, each with a slot for the column `id`.
 */
export class SqlReader {
  readonly dialect: Dialect;
  readonly #cache = new TextCache((sql) => this.#statementsIn(sql));

  constructor(dialect: Dialect) {
    this.dialect = dialect;
  }

  read(sql: string): readonly Statement[] {
    return this.#cache.get(sql);
  }

  #statementsIn(sql: string): readonly Statement[] {
    const tokens = tokenize(sql, this.dialect);
    return tokens ? split(tokens).map((each) => statementOf(each, this.dialect)) : [unreadStatement];
  }
}
