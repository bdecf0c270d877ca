import { type Dialect, wordSet } from '../sql/dialect.js';
import { builtIn } from './built-ins.js';
import type { ServerVersion } from './handshake.js';
import { statusFlags } from './packets.js';

/** `\%` and `\_` keep their backslash, for the sake of LIKE. */
const escapes: Partial<Record<string, string>> = {
  0: '\0',
  b: '\b',
  n: '\n',
  r: '\r',
  t: '\t',
  Z: '\x1a',
  '%': '\\%',
  _: '\\_',
};

const inertVerbs = wordSet('desc describe explain get handler help kill resignal show signal use checksum');

function runsComment(mark: string, { isMariadb, number }: ServerVersion): boolean {
  const [isOfMariadb, since] = [mark.includes('M'), Number(mark.replace(/\D/g, ''))];
  if (isOfMariadb) return isMariadb && since <= number;
  // MariaDB skips what is meant for MySQL 5.7 and later.
  return since <= number && !(isMariadb && since >= 50_700 && since <= 99_999);
}

/** `status` has the flags by which the server reports its SQL mode. */
export function mysqlDialect(version: ServerVersion, status: number): Dialect {
  const hasAnsiQuotes = (status & statusFlags.ansiQuotes) !== 0;
  return {
    nameQuotes: hasAnsiQuotes ? '`"' : '`',
    stringQuotes: hasAnsiQuotes ? "'" : `'"`,
    foldsNames: false,
    hasBackslashEscapes: (status & statusFlags.noBackslashEscapes) === 0,
    unescape: (body) => body.replace(/\\([^])/g, (_, char: string) => escapes[char] ?? char),
    hasPostgresStrings: false,
    comments: 'mysql',
    runsComment: (mark) => runsComment(mark, version),
    hasDigitNames: true,
    placeholder: '?',
    inertVerbs,
    builtIn,
    elementsOf: () => undefined,
    plainText: (value) => value,
  };
}
