import { SqlReader } from '../sql/reader.js';
import { postgresDialect } from './dialect.js';

/** How the client's text is decoded. If it is not exact, only its ASCII characters come out right. */
export interface Encoding {
  name: 'utf8' | 'latin1';
  isExact: boolean;
}

/** The readers of one listener, which its connections share along with what the readers remember. */
export const sqlReaders = (): { standard: SqlReader; escaping: SqlReader } => ({
  standard: new SqlReader(postgresDialect),
  escaping: new SqlReader({ ...postgresDialect, hasBackslashEscapes: true }),
});

export type SqlReaders = ReturnType<typeof sqlReaders>;

/** The settings of a session that decide how its text is read. The server reports each change. */
export class Settings {
  encoding: Encoding = { name: 'utf8', isExact: true };
  reader: SqlReader;
  readonly #readers: SqlReaders;

  constructor(readers: SqlReaders) {
    this.#readers = readers;
    this.reader = readers.standard;
  }

  /** Returns whether text is read differently from now on. */
  report(name: string, value: string): boolean {
    const { reader, encoding } = this;
    if (name === 'standard_conforming_strings')
      this.reader = this.#readers[value === 'off' ? 'escaping' : 'standard'];
    if (name === 'client_encoding') {
      // With SQL_ASCII the server converts nothing, and the bytes are nearly always UTF-8.
      const isUtf8 = ['UTF8', 'UNICODE', 'SQL_ASCII'].includes(value);
      this.encoding = { name: isUtf8 ? 'utf8' : 'latin1', isExact: isUtf8 || value === 'LATIN1' };
    }
    return (
      reader !== this.reader ||
      encoding.name !== this.encoding.name ||
      encoding.isExact !== this.encoding.isExact
    );
  }
}
