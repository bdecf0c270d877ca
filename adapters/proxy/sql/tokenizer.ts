import type { Dialect } from './dialect.js';

export interface Token {
  /** A `word` has no quotes, so it may be a keyword. A `name` is quoted. */
  kind: 'word' | 'name' | 'literal' | 'parameter' | 'symbol';
  /** A word in lower case, or a symbol. It is empty for other kinds, so that a value never passes for a keyword. */
  key: string;
  /** The name or value that it stands for, or a parameter's number from 1. */
  text: string;
  /** Where it starts in the text. */
  offset: number;
}

/** Tokens take far more memory than their text, so a text with more of them is left unread. */
export const maxTokens = 1_000_000;

const number = /0[box][\da-f_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:e[+-]?\d+)?/iy;
const digits = /\d+/y;
const dollarTag = /\$(?:[a-z_\x80-\uffff][\w\x80-\uffff]*)?\$/iy;
const operator = /::|[<>=!~|&^%@]+/y;
const restOfLine = /[^\r\n]*/y;
const commentMark = /\/\*|\*\//g;
const executableComment = /\/\*M?!(?:\d{5,6})?/y;
const digitName = /(?!0x[\da-f]+\b|0b[01]+\b|\d+e[+-]?\d)\d+[a-z_$\x80-\uffff]/iy;
const escapeClause = /\s*uescape\s*'[^']'/iy;
const beforeSign = new Set(['select', 'then', 'else']);

const isDigit = (code: number): boolean => code >= 48 && code <= 57;
const startsWord = (code: number): boolean =>
  (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || code === 95 || code >= 128;

function unescapeUnicode(body: string, escape: string): string {
  const mark = `\\u${escape.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return body.replace(
    new RegExp(`${mark}(${mark}|[\\da-fA-F]{4}|\\+[\\da-fA-F]{6})`, 'g'),
    (_, code: string) =>
      code === escape ? escape : String.fromCodePoint(Math.min(parseInt(code, 16), 0x10_ffff)),
  );
}

/** Goes through a text once. It accepts anything, since it is for the server to refuse bad SQL. */
class Tokenizer {
  readonly tokens: Token[] = [];
  readonly #sql: string;
  readonly #dialect: Dialect;
  #at = 0;
  #start = 0;
  #placeholders = 0;
  #isInExecutableComment = false;

  constructor(sql: string, dialect: Dialect) {
    this.#sql = sql;
    this.#dialect = dialect;
  }

  run(): void {
    while (this.#at < this.#sql.length && this.tokens.length <= maxTokens) {
      const code = this.#sql.charCodeAt((this.#start = this.#at));
      if (code <= 32) this.#at++;
      else if (startsWord(code)) this.#word();
      else if (isDigit(code)) this.#number();
      else this.#other(this.#sql.charAt(this.#at));
    }
  }

  #add(kind: Token['kind'], text: string, key = ''): void {
    this.tokens.push({ kind, key, text, offset: this.#start });
  }

  #take(pattern: RegExp): string {
    const from = (pattern.lastIndex = this.#at);
    if (!pattern.test(this.#sql)) return '';
    return this.#sql.slice(from, (this.#at = pattern.lastIndex));
  }

  #word(): void {
    const [sql, dialect] = [this.#sql, this.#dialect];
    let [code, allBits] = [sql.charCodeAt(this.#at), 0];
    for (; startsWord(code) || isDigit(code) || code === 36; code = sql.charCodeAt(++this.#at))
      allBits |= code;
    const word = sql.slice(this.#start, this.#at);
    // Servers fold only ASCII letters.
    const key = allBits < 128 ? word.toLowerCase() : word.replace(/[A-Z]+/g, (part) => part.toLowerCase());
    const next = sql.charAt(this.#at);
    if (next === "'" && key === 'e' && dialect.hasPostgresStrings) this.#add('literal', this.#string(true));
    else if (next === "'" && key === 'x') this.#add('literal', `\\x${this.#string(false)}`);
    else if (next === "'" && (key === 'n' || key === 'b')) this.#other(next);
    else if (key === 'u' && dialect.hasPostgresStrings && /^&['"]/.test(sql.slice(this.#at, this.#at + 2)))
      this.#unicode();
    else this.#add('word', dialect.foldsNames ? key : word, key);
  }

  #unicode(): void {
    const isName = this.#sql.charAt(++this.#at) === '"';
    const body = isName ? this.#quoted(false) : this.#string(false);
    this.#add(isName ? 'name' : 'literal', unescapeUnicode(body, this.#take(escapeClause).at(-2) ?? '\\'));
  }

  #startsDigitName(at: number): boolean {
    digitName.lastIndex = at;
    return this.#dialect.hasDigitNames === true && digitName.test(this.#sql);
  }

  #number(): void {
    if (this.#startsDigitName(this.#at)) return this.#word();
    const text = this.#take(number).replaceAll('_', '');
    const [before, sign] = [this.tokens.at(-2), this.tokens.at(-1)];
    const isNegative =
      sign?.key === '-' &&
      before !== undefined &&
      (before.kind === 'symbol' ? before.key !== ')' && before.key !== ']' : beforeSign.has(before.key));
    if (isNegative) this.tokens.pop();
    this.#add('literal', isNegative ? `-${text}` : text);
  }

  #other(char: string): void {
    const dialect = this.#dialect;
    const isBeforeDigit = isDigit(this.#sql.charCodeAt(this.#at + 1));
    if (dialect.stringQuotes.includes(char))
      return this.#add('literal', this.#string(dialect.hasBackslashEscapes));
    if (dialect.nameQuotes.includes(char)) return this.#add('name', this.#quoted(false));
    if (char === '.' && isBeforeDigit && !this.#startsDigitName(this.#at + 1)) return this.#number();
    if (char === dialect.placeholder && (char === '?' || isBeforeDigit)) {
      this.#at++;
      return this.#add('parameter', char === '?' ? String(++this.#placeholders) : this.#take(digits));
    }
    if (this.#skipComment(char)) return;
    const tag = char === '$' && dialect.hasPostgresStrings ? this.#take(dollarTag) : '';
    if (tag) {
      const found = this.#sql.indexOf(tag, this.#at);
      const end = found < 0 ? this.#sql.length : found;
      this.#add('literal', this.#sql.slice(this.#at, end));
      this.#at = end + tag.length;
      return;
    }
    const symbol = this.#take(operator) || this.#sql.charAt(this.#at++);
    this.#add('symbol', symbol, symbol);
  }

  #skipComment(char: string): boolean {
    const [sql, isMysql] = [this.#sql, this.#dialect.comments === 'mysql'];
    const next = sql.charAt(this.#at + 1);
    const isDashes = char === '-' && next === '-' && !(isMysql && sql.charCodeAt(this.#at + 2) > 32);
    if (isDashes || (char === '#' && isMysql)) return this.#take(restOfLine) !== '';
    if (char === '*' && next === '/' && this.#isInExecutableComment) {
      this.#isInExecutableComment = false;
      this.#at += 2;
      return true;
    }
    if (char !== '/' || next !== '*') return false;
    const start = isMysql ? this.#take(executableComment) : '';
    if (start && (this.#dialect.runsComment?.(start) ?? true)) return (this.#isInExecutableComment = true);
    if (!start) this.#at += 2;
    for (let depth = 1; depth > 0 && this.#at < sql.length;) {
      commentMark.lastIndex = this.#at;
      const mark = commentMark.exec(sql)?.[0];
      this.#at = mark ? commentMark.lastIndex : sql.length;
      if (mark === '*/') depth--;
      else if (isMysql && mark) this.#at--;
      else depth++;
    }
    return true;
  }

  /** Strings with only white space and comments between them are one string. */
  #string(hasEscapes: boolean): string {
    let body = '';
    do {
      body += this.#quoted(hasEscapes);
      while (this.#sql.charCodeAt(this.#at) <= 32 || this.#skipComment(this.#sql.charAt(this.#at)))
        if (this.#sql.charCodeAt(this.#at) <= 32) this.#at++;
    } while (this.#sql.charAt(this.#at) === "'");
    return hasEscapes ? this.#dialect.unescape(body) : body;
  }

  #quoted(hasEscapes: boolean): string {
    const sql = this.#sql;
    const quote = sql.charCodeAt(this.#at);
    const parts: string[] = [];
    let from = this.#at + 1;
    let at = from;
    for (; at < sql.length; at++) {
      const code = sql.charCodeAt(at);
      if (code === 92 && hasEscapes) at++;
      else if (code === quote) {
        if (sql.charCodeAt(at + 1) !== quote) break;
        parts.push(sql.slice(from, at));
        from = ++at;
      }
    }
    this.#at = at + 1;
    return parts.join('') + sql.slice(from, at);
  }
}

/** Splits SQL into tokens, without its comments. The answer is undefined if there are more than `maxTokens`. */
export function tokenize(sql: string, dialect: Dialect): Token[] | undefined {
  const tokenizer = new Tokenizer(sql, dialect);
  tokenizer.run();
  return tokenizer.tokens.length > maxTokens ? undefined : tokenizer.tokens;
}
