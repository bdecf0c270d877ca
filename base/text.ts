import { closest, distance } from 'fastest-levenshtein';

/**
 * Makes a user's text safe to print. Line breaks, control characters and characters that XML forbids become
 * `\uXXXX`.
 */
export function plain(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export const quoted = (text: string): string => `"${plain(text)}"`;

/**
 * A hint to add to an error if the text has a no-break space. Text copied from a web page often does, and it looks
 * right.
 */
export const hintOnSpaces = (text = ''): string =>
  text.includes('\u00a0') ? ' It has a no-break space: type a plain one in its place.' : '';

/** Whether two names are so alike that one could be a typing mistake for the other. */
export const isNear = (name: string, other: string): boolean =>
  distance(name.toLowerCase(), other.toLowerCase()) <= name.length / 2;

/** Whether `short` could be an abbreviation of `long`, as `cmd` is of `command`. */
function abbreviates(short: string, long: string): boolean {
  let matched = 0;
  for (const letter of long.split('')) if (letter === short[matched]) matched++;
  return short[0] === long[0] && matched === short.length;
}

/** A "Did you mean" sentence that suggests the valid name most like a mistaken one. It starts with a space. */
export function nearest(name: string, valid: readonly string[]): string {
  if (valid.length === 0) return '';
  const byCase = valid.find((candidate) => candidate.toLowerCase() === name.toLowerCase());
  const near = byCase ?? closest(name, valid);
  const spelt = isNear(name, near) ? undefined : valid.find((candidate) => abbreviates(name, candidate));
  return ` Did you mean ${quoted(spelt ?? near)}?`;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/**
 * Escapes the control characters that `JSON.stringify` leaves as they are, because a terminal would act on some of
 * them.
 */
export const plainJson = (json: string): string =>
  json.replace(/[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g, plain);
