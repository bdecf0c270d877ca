import { textOfBytes } from '../sql/bytes.js';
import type { Dialect } from '../sql/dialect.js';
import { shapeOf } from '../sql/shape.js';
import { Syntax } from '../sql/syntax.js';
import { TextCache } from '../sql/text-cache.js';
import { type Token, tokenize } from '../sql/tokenizer.js';
import { mysqlDialect } from './dialect.js';
import type { ServerVersion } from './handshake.js';
import { meaningOf, startsBlock } from './meaning.js';
import { statusFlags } from './packets.js';
import { type MysqlStatement, unread } from './statement.js';

const maxReaders = 16;

/** 0x6162 and X'6162' are the string 'ab'. A string that only looks like those starts with a quote. */
function decodeHex(sql: string, token: Token): void {
  if (token.kind !== 'literal' || !'0xX'.includes(sql.charAt(token.offset)) || !/^[0\\]x/.test(token.text))
    return;
  const digits = token.text.slice(2);
  token.text = textOfBytes(Buffer.from(digits.length % 2 === 0 ? digits : `0${digits}`, 'hex'));
}

/** Says what the statements in a text do, for one version of the server and one SQL mode. */
export class MysqlReader {
  readonly dialect: Dialect;
  readonly #withAnsiQuotes: Dialect;
  readonly #cache = new TextCache((sql) => this.#guessingQuotes(sql));

  constructor(version: ServerVersion, status: number) {
    this.dialect = mysqlDialect(version, status);
    this.#withAnsiQuotes = mysqlDialect(version, status | statusFlags.ansiQuotes);
  }

  read(sql: string): readonly MysqlStatement[] {
    return this.#cache.get(sql);
  }

  /** MySQL does not report ANSI_QUOTES. A write whose table seems to be a string can only be meant for that mode. */
  #guessingQuotes(sql: string): readonly MysqlStatement[] {
    const statements = statementsIn(sql, this.dialect);
    const lacksTable = statements.some(({ actions }) =>
      actions.some(({ count, target }) => count !== undefined && target === ''),
    );
    return lacksTable && sql.includes('"') ? statementsIn(sql, this.#withAnsiQuotes) : statements;
  }
}

function statementsIn(sql: string, dialect: Dialect): MysqlStatement[] {
  const tokens = tokenize(sql, dialect);
  if (!tokens) return [unread];
  for (const token of tokens) decodeHex(sql, token);
  const statements: MysqlStatement[] = [];
  for (let from = 0, offset = 0; from < tokens.length;) {
    let to = from;
    while (to < tokens.length && tokens[to]?.key !== ';') to++;
    let syntax = new Syntax(tokens.slice(from, to), dialect);
    // A block has semicolons of its own, and only a parser could tell where it ends.
    const isBlock = startsBlock(syntax, to + 1 < tokens.length);
    if (isBlock) syntax = new Syntax(tokens.slice(from, (to = tokens.length)), dialect);
    if (to > from) {
      const meaning = meaningOf(syntax, isBlock);
      const parameterCount = syntax.tokens.filter(({ kind }) => kind === 'parameter').length;
      statements.push({
        offset,
        shape: meaning.actions.length > 0 ? shapeOf(syntax) : '',
        parameterCount,
        ...meaning,
      });
    }
    [from, offset] = [to + 1, (tokens[to]?.offset ?? 0) + 1];
  }
  return statements;
}

/** The readers of one listener, which its connections share along with what the readers remember. */
export class Readers {
  readonly #all = new Map<number, MysqlReader>();

  for(version: ServerVersion, status: number): MysqlReader {
    const key = (version.number * 2 + Number(version.isMariadb)) * 0x1_0000 + status;
    const reader = this.#all.get(key) ?? new MysqlReader(version, status);
    if (this.#all.size >= maxReaders) this.#all.clear();
    this.#all.set(key, reader);
    return reader;
  }
}
