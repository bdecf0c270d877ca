import { closest, distance } from 'fastest-levenshtein';

/** Users' text on one line, with nothing in it that a terminal would obey or XML would refuse. */
export function plain(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export const quoted = (text: string): string => `"${plain(text)}"`;

/** Text that was copied from a web page looks right, and isn't. */
export const hintOnSpaces = (text = ''): string =>
  text.includes('\u00a0') ? ' It has a no-break space: type a plain one in its place.' : '';

/** Whether one could be a slip of the hand for the other. */
export const isNear = (name: string, other: string): boolean =>
  distance(name.toLowerCase(), other.toLowerCase()) <= name.length / 2;

/** As `cmd` does `command`. */
function abbreviates(short: string, long: string): boolean {
  let matched = 0;
  for (const letter of long.split('')) if (letter === short[matched]) matched++;
  return short[0] === long[0] && matched === short.length;
}

/** A sentence that offers the valid name nearest to a mistaken one. */
export function nearest(name: string, valid: readonly string[]): string {
  if (valid.length === 0) return '';
  const byCase = valid.find((candidate) => candidate.toLowerCase() === name.toLowerCase());
  const near = byCase ?? closest(name, valid);
  const spelt = isNear(name, near) ? undefined : valid.find((candidate) => abbreviates(name, candidate));
  return ` Did you mean ${quoted(spelt ?? near)}?`;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** JSON leaves these as they are, and a terminal would obey some of them. */
export const plainJson = (json: string): string =>
  json.replace(/[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g, plain);
