import { createHash } from 'node:crypto';
import { fieldName } from './field-names.js';
import { parseJson } from './messages/message-variables.js';

/** A time of day, seconds or milliseconds since 1970, and a UUID. A program makes these anew each time that it does the same work. */
export const madeAnew =
  /\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b[12]\d{9}(?:\d{3})?(?:\.\d+)?\b|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi;

/** `next` is the digest that the value would have if its last number were one higher. It shows a serial number for what it is. */
export interface FieldDigest {
  value: string;
  next: string;
  /** The value has what looks like a date, and so may change at midnight. */
  hasDate?: true;
}

export type FieldDigests = Record<string, FieldDigest>;

const maxFields = 200;
const maxDepth = 12;
const dayMs = 86_400_000;
const timeOfDay = /\b[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?:\s?[ap]m)?\b/gi;
/** Such as 2026-12-31, 31.12.26, 20261231, 2026-W53, 31 Dez 2026, December or Thu. */
const date =
  /(?<!\d)(?:\d{1,4}([./-])\d\d?\1\d{1,4}|20\d\d(?:[01]\d[0-3]\d|-W?\d\d|年)|\d\d?\D{3,20}20\d\d)(?!\d)|\b(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|(?:Sep|Oct|Nov|Dec)(?:t?ember|ober)?|(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?)\b/i;
/** The last digits of a sum of floats depend on the order of its terms. */
const longFraction = /(?<!\d)\d{1,15}\.\d{10,}/g;

/** An amount or an account's number can look like seconds since 1970, so only one that is about now counts as a time. */
const isOtherNumber = (text: string): boolean =>
  Number.isFinite(Number(text)) &&
  [1, 1000].every((unitMs) => Math.abs(Number(text) * unitMs - Date.now()) > dayMs);

const steadyText = (text: string): string =>
  text
    .replace(madeAnew, (found) => (isOtherNumber(found) ? found : ''))
    .replace(timeOfDay, '')
    .replace(longFraction, (digits) => String(Number(Number(digits).toPrecision(11))));

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 11);

const withNextNumber = (text: string): string =>
  text.replace(/(?<!\d)\d{1,15}(?=\D{0,100}$)/, (digits) =>
    String(Number(digits) + 1).padStart(digits.length, '0'),
  );

function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === 'string' && /^\s*[[{]/.test(value) ? parseJson(value) : value;
  } catch {
    return value;
  }
}

/** Yields the path and the text of each plain value. `label` holds the names on the way that can't be part of the path. */
function* leavesOf(path: string, stated: unknown, label = '', depth = 0): Generator<[string, string]> {
  const value = parsedIfJson(stated);
  if (value instanceof Uint8Array) yield [path, label + Buffer.from(value).toString('latin1')];
  else if (typeof value !== 'object' || value === null || depth === maxDepth)
    yield [path, label + String(value)];
  else if (Array.isArray(value))
    for (const item of value) {
      const leaves = [...leavesOf(`${path}[]`, item, label, depth + 1)];
      yield* leaves;
      // Each field's values are sorted by themselves, so only the whole item shows which of them belong together.
      if (leaves.length > 1)
        yield [
          `${path}[]`,
          leaves
            .map(([name, text]) => `${name}=${steadyText(text)}`)
            .sort()
            .join(' '),
        ];
    }
  else
    for (const [name, item] of value instanceof Map ? value : Object.entries(value)) {
      const isName = typeof name === 'string' && fieldName.test(name);
      yield* leavesOf(`${path}.${isName ? name : '*'}`, item, isName ? label : `${label}${name}=`, depth + 1);
    }
}

/**
 * Hashes each field of a message or a row, so that two can be compared without their values. For example, `body` with the
 * value `{"total": 5, "lines": [{"sku": "a"}, {"sku": "b"}]}` has the fields `body.total` and `body.lines[].sku`. The order of a
 * list does not count, and neither do times and UUIDs. A field's path may hold a key of a map, so it is not fit to be recorded.
 */
export function fieldDigests(root: string, value: unknown): FieldDigests {
  const texts = new Map<string, string[]>();
  for (const [path, text] of leavesOf(root, value)) {
    const name = texts.has(path) || texts.size < maxFields ? path : `${root}.*`;
    const list = texts.get(name) ?? [];
    list.push(steadyText(text));
    texts.set(name, list);
  }
  return Object.fromEntries(
    [...texts].map(([name, list]) => {
      const text = list.sort().join('\0');
      const digest: FieldDigest = { value: digestOf(text), next: digestOf(withNextNumber(text)) };
      return [name, date.test(text) ? { ...digest, hasDate: true } : digest];
    }),
  );
}
