// The ways in which PostgreSQL spells values as text.
import { textOfBytes } from '../sql/bytes.js';

const controls: Partial<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
/** A character has at most four bytes, and a run of escapes is cut only before a byte that starts one. */
const byteEscapes = String.raw`\\(?:[0-7]{1,3}|x[\da-fA-F]{1,2})(?:\\(?:2[0-7]{2}|x[89abAB][\da-fA-F])){0,3}`;
const stringEscapes = new RegExp(String.raw`(${byteEscapes})|\\(u[\da-fA-F]{4}|U[\da-fA-F]{8}|[^])`, 'g');
const copyEscapes = new RegExp(String.raw`(${byteEscapes})|\\([^])`, 'g');

function escaped(_match: string, bytes: string | undefined, code: string): string {
  if (bytes === undefined)
    return code.length > 1
      ? String.fromCodePoint(Math.min(parseInt(code.slice(1), 16), 0x10_ffff))
      : (controls[code] ?? code);
  const codes = bytes.slice(1).split('\\');
  return Buffer.from(
    codes.map((each) => (each[0] === 'x' ? parseInt(each.slice(1), 16) : parseInt(each, 8))),
  ).toString();
}

/** The value of the body of an E'…' string. */
export const unescape = (body: string): string => body.replace(stringEscapes, escaped);

/** The value of a field in COPY's text format, which has no \u. */
export const unescapeCopied = (field: string): string =>
  field.includes('\\') ? field.replace(copyEscapes, escaped) : field;

export function plainText(value: string): string {
  if (!value.startsWith('\\x')) return value;
  const bytes = Buffer.from(value.slice(2), 'hex');
  return bytes.length * 2 === value.length - 2 ? textOfBytes(bytes) : value;
}

/** The elements of an array such as `{a,"b c",NULL}`, in one list whatever its dimensions are. */
export function elementsOf(text: string): (string | null)[] | undefined {
  if (!text.startsWith('{') || !text.endsWith('}')) return undefined;
  const elements: (string | null)[] = [];
  for (let at = 1; at < text.length; at++) {
    if ('{}, \t\n'.includes(text.charAt(at))) continue;
    const isQuoted = text[at] === '"';
    const from = isQuoted ? ++at : at;
    const ends = isQuoted ? '"' : ',}';
    while (at < text.length && !ends.includes(text.charAt(at))) at += text[at] === '\\' ? 2 : 1;
    const element = text.slice(from, at).replace(/\\([^])/g, '$1');
    elements.push(isQuoted ? element : /^null$/i.test(element) ? null : element.trimEnd());
  }
  return elements;
}
