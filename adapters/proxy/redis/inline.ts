import { ProtocolViolation } from '../dependency/byte-buffer.js';

const escapes: Partial<Record<string, string>> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' };
/** A word may end in one quoted part. In single quotes, only a quote can be escaped. */
const wordForm = /([^ \t\r\n"']*)(?:"((?:\\[^]|[^"\\])*)"|'((?:\\'|\\(?!')|[^'\\])*)')?/y;
const isSpace = (character: string | undefined): boolean => ' \t\r\n\v\f'.includes(character ?? ' ');

const unescaped = (text: string): string =>
  text.replace(/\\(?:x([\da-fA-F]{2})|([^]))/g, (_all, hex: string | undefined, other: string) =>
    hex === undefined ? (escapes[other] ?? other) : String.fromCharCode(parseInt(hex, 16)),
  );

/** Splits an inline command, given as Latin-1, as Redis does. Undefined if Redis would refuse its quotes. */
export function splitInline(line: string): string[] | undefined {
  // Redis looks for the end of the line only as far as the first NUL, so it would never answer.
  if (line.includes('\0')) throw new ProtocolViolation('an inline command holds a NUL byte');
  const words: string[] = [];
  for (let at = 0; at < line.length; at++) {
    if (isSpace(line[at])) continue;
    wordForm.lastIndex = at;
    const [all = '', bare = '', double = '', single = ''] = wordForm.exec(line) ?? [];
    at += all.length;
    if (!isSpace(line[at])) return undefined;
    words.push(Buffer.from(bare + unescaped(double) + single.replaceAll("\\'", "'"), 'latin1').toString());
  }
  return words;
}
