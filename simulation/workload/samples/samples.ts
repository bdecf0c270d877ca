// A file of samples has one whole message or HTTP request on each line. A workload sends them in turn, again and again.
import { isLosslessNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import { z } from 'zod';
import { InputError, messageOf } from '../../../base/errors.js';
import { filledLinesOf, type Line } from '../../../base/files/long-text.js';
import type { Sequence } from '../../../base/files/scratch-list.js';
import { readLongText } from '../../../base/files/text-file.js';
import { mapping } from '../../../base/files/yaml-fields.js';
import { nearest, quoted } from '../../../base/text.js';
import { mapScalars } from './fields.js';
import { freshValue } from './fresh-value.js';

const sample = mapping({
  exchange: z.string().optional(),
  routingKey: z.string().optional(),
  method: z.enum(['POST', 'PUT', 'PATCH']).optional(),
  /** With its query. It replaces the path of `workload.to.http`. */
  path: z
    .string()
    .regex(/^\/(?![/\\])/, 'Start the path with one /.')
    .optional(),
  headers: z.record(z.string(), z.unknown()).optional(),
  properties: z.record(z.string(), z.unknown()).optional(),
  body: z.unknown().optional(),
  text: z.string().optional(),
  base64: z.base64().optional(),
}).refine(
  ({ body, text, base64 }) => [body, text, base64].filter((given) => given !== undefined).length === 1,
  'Give one of body, text and base64.',
);

export type Sample = z.output<typeof sample>;

/** A workload most often repeats a few samples many times. Up to this many characters of them are parsed only once. */
const maxLengthHeld = 2 ** 17;

function sampleAt({ text, line }: Line, path: string): Sample {
  try {
    return sample.parse(parse(text));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const reason = issue ? [...issue.path, issue.message].join(': ') : `It is not JSON: ${messageOf(error)}.`;
    throw new InputError(`${path}:${line}: ${reason}`);
  }
}

/** Checks every line of the file. A long file's samples are then parsed again on each pass. */
export function readSamples(path: string): Sequence<Sample> {
  const source = readLongText(path, "Give workload.samples as a path from the scenario's folder");
  const held: Sample[] = [];
  let [length, textLength] = [0, 0];
  for (const line of filledLinesOf(source)) {
    const each = sampleAt(line, path);
    if ((textLength += line.text.length) <= maxLengthHeld) held.push(each);
    length++;
  }
  if (length === 0) throw new InputError(`${path} has no samples.`);
  if (held.length === length) return held;
  return {
    length,
    *[Symbol.iterator]() {
      for (const line of filledLinesOf(source)) yield sampleAt(line, path);
    },
  };
}

export const samplesText = (samples: readonly Sample[]): string =>
  samples.map((each) => `${stringify(each)}\n`).join('');

/** Holds a message's bytes in the most readable form that keeps them. */
export function sampleBodyOf(content: Buffer): Pick<Sample, 'body' | 'text' | 'base64'> {
  const text = content.toString();
  if (!Buffer.from(text).equals(content)) return { base64: content.toString('base64') };
  try {
    return { body: parse(text) };
  } catch {
    return { text };
  }
}

export const contentOf = ({ body, text, base64 }: Sample): Buffer =>
  base64 === undefined ? Buffer.from(text ?? stringify(body) ?? '') : Buffer.from(base64, 'base64');

/** Changes the values of a sample. Each has the path by which an expression would read it in the message. */
function mapSample(
  { text, base64, method, ...rest }: Sample,
  change: Parameters<typeof mapScalars>[2],
): Sample {
  const parts = Object.entries(rest).map(([name, value]) => [name, mapScalars(value, name, change)]);
  return {
    ...(Object.fromEntries(parts) as Sample),
    method,
    base64,
    text: text && String(change(text, 'body')),
  };
}

const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' ? value : isLosslessNumber(value) ? value.value : undefined;

/** The texts and numbers of a sample, by their paths. */
export function valuesIn(one: Sample): Map<string, string> {
  const values = new Map<string, string>();
  mapSample(one, (value, path) => {
    const text = textOf(value);
    if (text !== undefined) values.set(path, text);
  });
  return values;
}

/** A short number may stand anywhere by chance. Such a value is replaced only at its own path, and in the route. */
const isDistinctive = (value: string): boolean => value.length >= 8 || /[a-z].*\d|\d.*[a-z]/i.test(value);

function replaceWords(text: string, changes: readonly (readonly [string, string])[]): string {
  const news = new Map(changes);
  const olds = [...news.keys()]
    .filter((old) => old !== '' && text.includes(old))
    .sort((a, b) => b.length - a.length);
  if (olds.length === 0) return text;
  const pattern = olds.map((old) => old.replace(/[^\w\s]/g, '\\$&')).join('|');
  return text.replace(
    new RegExp(`(?<![A-Za-z\\d])(?:${pattern})(?![A-Za-z\\d])`, 'g'),
    (old) => news.get(old) ?? old,
  );
}

function checkPaths(samples: Iterable<Sample>, fresh: readonly string[]): void {
  const known = new Set<string>();
  for (const each of samples) {
    for (const path of valuesIn(each).keys()) known.add(path);
    if (fresh.every((path) => known.has(path))) return;
  }
  const missing = fresh.find((path) => !known.has(path)) ?? '';
  throw new InputError(
    `workload.fresh: No sample has text or a number at ${quoted(missing)}.${nearest(missing, [...known])}`,
  );
}

function freshened(one: Sample, fresh: readonly string[], salt: string, n: number): Sample {
  const values = fresh.length > 0 ? valuesIn(one) : undefined;
  const news = new Map<string, string>();
  for (const path of fresh) {
    const old = values?.get(path);
    if (old !== undefined && !news.has(old)) news.set(old, freshValue(old, `${salt} ${path}`, n));
  }
  return mapSample(one, (value, path) => {
    const own = fresh.includes(path) ? news.get(textOf(value) ?? '') : undefined;
    if (own !== undefined) return typeof value === 'string' ? own : new LosslessNumber(own);
    const isRoute = path === 'path' || path === 'routingKey';
    return typeof value === 'string'
      ? replaceWords(
          value,
          [...news].filter(([old]) => isRoute || isDistinctive(old)),
        )
      : value;
  });
}

/**
 * Makes `count` events from the samples in turn, which follow the first `skipped` of a run. The values at the `fresh` paths
 * are new in each event, and so is every copy of them in the message. `salt` makes them new in each run.
 */
export function* repeatSamples(
  samples: Sequence<Sample>,
  { fresh, salt, skipped, count }: { fresh: readonly string[]; salt: string; skipped: number; count: number },
): Generator<Sample> {
  checkPaths(samples, fresh);
  for (let n = skipped - (skipped % samples.length); ;)
    for (const each of samples) {
      if (++n > skipped + count) return;
      if (n > skipped) yield freshened(each, fresh, salt, n);
    }
}
