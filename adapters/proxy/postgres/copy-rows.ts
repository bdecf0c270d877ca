// Finds the rows in the data of a COPY FROM STDIN, which a client may cut into messages anywhere.
import { isAscii } from 'node:buffer';
import type { Field } from '../dependency/protocol.js';
import type { Execution, Value } from '../sql/execution.js';
import type { CopyFormat } from '../sql/statement.js';
import { guessBinary, looksLikeText } from './binary-values.js';
import { maxReadBytes } from './message-stream.js';
import type { Encoding } from './settings.js';
import { plainText, unescapeCopied } from './text-values.js';

type Sink = Pick<Execution, 'addRow' | 'doubt'>;

export interface CopyRows {
  push(bytes: Buffer): void;
  end(): void;
}

const maxColumns = 1664;

function fieldsOf(values: readonly Value[], columns: readonly string[]): Field[] {
  const fields: Field[] = [];
  values.forEach((value, index) => {
    const column = columns[index] ?? `$${index + 1}`;
    if (typeof value === 'string') fields.push([column, value]);
    else for (const element of value ?? []) if (element !== null) fields.push([column, element]);
  });
  return fields;
}

/** The text and CSV formats. Only the row that is not complete yet is kept. */
class TextRows implements CopyRows {
  readonly #format: CopyFormat;
  readonly #encoding: Encoding;
  readonly #sink: Sink;
  #pieces: Buffer[] = [];
  #bytes = 0;
  #isQuoted = false;
  #isEscaped = false;
  #isAfterReturn = false;
  #skipsHeader: boolean;
  #hasEnded = false;

  constructor(format: CopyFormat, encoding: Encoding, sink: Sink) {
    this.#format = format;
    this.#encoding = encoding;
    this.#sink = sink;
    this.#skipsHeader = format.hasHeader;
  }

  push(bytes: Buffer): void {
    if (!this.#encoding.isExact && !isAscii(bytes)) this.#sink.doubt();
    const isCsv = this.#format.format === 'csv';
    const quote = isCsv ? this.#format.quote.charCodeAt(0) : -1;
    const escape = isCsv ? this.#format.escape.charCodeAt(0) : 92;
    let from = 0;
    for (let at = 0; at < bytes.length && !this.#hasEnded; at++) {
      const byte = bytes[at];
      const endsReturn = this.#isAfterReturn && byte === 10;
      this.#isAfterReturn = false;
      if (endsReturn) from = at + 1;
      else if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === quote) this.#isQuoted = !this.#isQuoted;
      else if (byte === escape) this.#isEscaped = this.#isQuoted || !isCsv;
      else if ((byte === 10 || byte === 13) && !this.#isQuoted) {
        this.#finishRow(bytes.subarray(from, at));
        this.#isAfterReturn = byte === 13;
        from = at + 1;
      }
    }
    if (from >= bytes.length || this.#hasEnded) return;
    // The piece is copied, or a row that comes byte by byte would keep a whole chunk alive for each.
    if ((this.#bytes += bytes.length - from) <= maxReadBytes)
      this.#pieces.push(Buffer.from(bytes.subarray(from)));
    if (this.#pieces.length >= 4096) this.#pieces = [Buffer.concat(this.#pieces)];
  }

  end(): void {
    if (this.#bytes > 0) this.#finishRow(Buffer.alloc(0));
  }

  #finishRow(last: Buffer): void {
    const [pieces, isTooLong] = [this.#pieces, this.#bytes + last.length > maxReadBytes];
    this.#pieces = [];
    this.#bytes = 0;
    if (this.#skipsHeader) return void (this.#skipsHeader = false);
    if (isTooLong) this.#sink.doubt();
    if (isTooLong) return this.#sink.addRow([]);
    const line = (pieces.length > 0 ? Buffer.concat([...pieces, last]) : last).toString(this.#encoding.name);
    // Whether this line ends CSV data depends on the server's version. If it does not, the count of rows will differ.
    if (line === '\\.') return void (this.#hasEnded = true);
    this.#sink.addRow(fieldsOf(this.#valuesIn(line), this.#format.columns));
  }

  #valuesIn(line: string): Value[] {
    const { format, delimiter, nullText, quote, escape } = this.#format;
    const values: Value[] = [];
    let [from, isQuoted] = [0, false];
    for (let at = 0; at <= line.length && values.length < maxColumns; at++) {
      const char = line[at];
      if (char === undefined || (char === delimiter && !isQuoted)) {
        const field = line.slice(from, at);
        values.push(
          field === nullText
            ? null
            : plainText(format === 'csv' ? this.#unquoted(field) : unescapeCopied(field)),
        );
        from = at + 1;
      } else if (format === 'csv' && char === quote) isQuoted = !isQuoted;
      else if (format === 'csv' ? isQuoted && char === escape : char === '\\')
        at = Math.min(at + 1, line.length - 1);
    }
    return values;
  }

  #unquoted(field: string): string {
    const { quote, escape } = this.#format;
    if (!field.includes(quote)) return field;
    let [value, from, isQuoted] = ['', 0, false];
    for (let at = 0; at < field.length; at++) {
      const escapes =
        isQuoted && field[at] === escape && (field[at + 1] === quote || field[at + 1] === escape);
      if (!escapes && field[at] !== quote) continue;
      value += field.slice(from, at);
      from = at + 1;
      if (escapes) at++;
      else isQuoted = !isQuoted;
    }
    return value + field.slice(from);
  }
}

/** The binary format. It names no types, so each value is read by what it and the earlier ones of its column look like. */
class BinaryRows implements CopyRows {
  readonly #columns: readonly string[];
  readonly #encoding: Encoding;
  readonly #sink: Sink;
  /** For each column, the length of its values while they all have the same, and how they have been read. */
  readonly #seen: { length: number | undefined; asText: boolean; asBinary: boolean }[] = [];
  #values: Value[] = [];
  #rowBytes = 0;
  #fieldCount = 0;
  #part: 'header' | 'extension' | 'count' | 'length' | 'value' | 'trailer' = 'header';
  #neededBytes = 19;
  /** The start of a part that goes on in the next piece. It is undefined if the part is skipped. */
  #partial: Buffer | undefined;
  #filledBytes = 0;

  constructor(columns: readonly string[], encoding: Encoding, sink: Sink) {
    this.#columns = columns;
    this.#encoding = encoding;
    this.#sink = sink;
  }

  push(bytes: Buffer): void {
    for (let at = 0; at < bytes.length && this.#part !== 'trailer';) {
      const piece = bytes.subarray(at, at + this.#neededBytes - this.#filledBytes);
      at += piece.length;
      const isKept = this.#part === 'value' ? this.#rowBytes <= maxReadBytes : this.#part !== 'extension';
      if (isKept && piece.length < this.#neededBytes)
        piece.copy((this.#partial ??= Buffer.alloc(this.#neededBytes)), this.#filledBytes);
      if ((this.#filledBytes += piece.length) < this.#neededBytes) return;
      const whole = this.#partial ?? piece;
      [this.#partial, this.#filledBytes] = [undefined, 0];
      this.#read(whole, isKept);
    }
  }

  end(): void {}

  #expect(part: 'extension' | 'count' | 'length' | 'value', bytes: number): void {
    [this.#part, this.#neededBytes] = [part, bytes];
  }

  #read(bytes: Buffer, isKept: boolean): void {
    if (this.#part === 'header' && bytes.readUInt32BE(15) > 0)
      this.#expect('extension', bytes.readUInt32BE(15));
    else if (this.#part === 'header' || this.#part === 'extension') this.#expect('count', 2);
    else if (this.#part === 'count') {
      this.#fieldCount = bytes.readInt16BE();
      if (this.#fieldCount < 0) this.#part = 'trailer';
      else this.#next();
    } else if (this.#part === 'length') {
      const length = bytes.readInt32BE();
      this.#rowBytes += Math.max(0, length);
      if (length > 0) return this.#expect('value', length);
      this.#values.push(length === 0 ? '' : null);
      this.#next();
    } else {
      if (!isKept) this.#sink.doubt();
      this.#values.push(isKept ? this.#valueOf(bytes) : undefined);
      this.#next();
    }
  }

  #next(): void {
    if (this.#values.length < this.#fieldCount) return this.#expect('length', 4);
    this.#sink.addRow(fieldsOf(this.#values, this.#columns));
    [this.#values, this.#rowBytes] = [[], 0];
    this.#expect('count', 2);
  }

  /** A large integer may happen to look like text. Its column shows it, by other values of the same length that do not. */
  #valueOf(bytes: Buffer): Value {
    const seen = (this.#seen[this.#values.length] ??= {
      length: bytes.length,
      asText: false,
      asBinary: false,
    });
    if (seen.length !== bytes.length) seen.length = undefined;
    const mayBeFixed = seen.length !== undefined && [2, 4, 8, 16].includes(seen.length);
    const isText = !(mayBeFixed && seen.asBinary) && looksLikeText(bytes);
    if (mayBeFixed && seen.asText && !isText) this.#sink.doubt();
    if (!mayBeFixed && this.#encoding.name !== 'utf8' && !isAscii(bytes)) this.#sink.doubt();
    seen[isText ? 'asText' : 'asBinary'] = true;
    return isText ? bytes.toString() : guessBinary(bytes);
  }
}

export const copyRows = (format: CopyFormat, encoding: Encoding, sink: Sink): CopyRows =>
  format.format === 'binary'
    ? new BinaryRows(format.columns, encoding, sink)
    : new TextRows(format, encoding, sink);
