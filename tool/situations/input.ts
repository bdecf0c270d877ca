import { parseExactly } from '../../schemas/model/values.js';
import { isDeeperThan } from '../../base/nesting.js';
import { type DetectorEvent, type Fields, MalformedEvent } from './event.js';
import { graphiteFields, graphiteReader, namesInTemplate } from './formats/graphite.js';
import { readSquid, squidFields } from './formats/squid.js';
import { Formula } from './formula.js';
import type { InputSpec } from './rules-file.js';

export const maxLineLength = 2 ** 20;
/** An event that is further in the future than this is refused, because it would make all later events late. */
export const maxAheadMs = 86_400_000;

const noCauses: readonly string[] = [];
const isoTime = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)? ?(Z|[+-]\d\d:?\d\d)?$/i;
const unitsMs = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };
const maxDepth = 100;
const latestMs = 2 ** 42;

function idOf(value: unknown): string {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint')
    return String(value);
  throw new MalformedEvent('its id, or that of a cause, is neither text nor a number');
}

/** Parses an ISO 8601 time to milliseconds since 1970, or returns NaN. A time with no zone is taken as UTC. */
export function isoMs(text: string): number {
  const [whole, , , zone] = isoTime.exec(text) ?? [];
  return whole
    ? Date.parse(text.replace(',', '.').replace(' ', 'T').replace(' ', '') + (zone ? '' : 'Z'))
    : NaN;
}

function readJson(text: string): Fields {
  let value: unknown;
  try {
    value = /\d{16}/.test(text) ? parseExactly(text) : JSON.parse(text);
  } catch {
    // The parser's message quotes the text. We don't pass it on, because a run's recording includes the detector's
    // log.
    throw new MalformedEvent('it is not JSON');
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw new MalformedEvent('it is not a JSON object');
  if (text.length > 2 * maxDepth && isDeeperThan(value, maxDepth))
    throw new MalformedEvent(`it is nested more than ${maxDepth} deep`);
  return value as Fields;
}

/**
 * The names of the fields that an input's events have, or undefined for a format such as JSON, in which they can
 * have any.
 */
export function fieldsOf({ format, path }: InputSpec): string[] | undefined {
  if (format === 'graphite') return [...graphiteFields, ...path.flatMap(namesInTemplate)];
  return format === 'squid' ? squidFields : undefined;
}

/** Turns the lines or messages of one input into events. */
export class Input {
  readonly name: string;
  readonly spec: InputSpec;
  /** The number of events that had no time of their own, and were given their time of arrival. */
  untimed = 0;
  /**
   * True if the input is a file of past events. An event with no time is then malformed if earlier ones had times,
   * because giving it the time of arrival would make all the following events late.
   */
  isRecorded = false;
  #hasHadTime = false;
  readonly #read: (text: string) => Fields;
  readonly #formulas: Partial<Record<'time' | 'start' | 'id' | 'causes', Formula>> = {};

  constructor(name: string, spec: InputSpec) {
    this.name = name;
    this.spec = spec;
    this.#read =
      spec.format === 'graphite' ? graphiteReader(spec.path) : spec.format === 'squid' ? readSquid : readJson;
    for (const key of ['time', 'start', 'id', 'causes'] as const)
      if (spec[key] !== undefined) this.#formulas[key] = new Formula(spec[key]);
  }

  /** Parses one line or message. Throws a MalformedEvent if it can't. */
  eventOf(text: string, arrivedAtMs: number): DetectorEvent {
    if (text.length > maxLineLength)
      throw new MalformedEvent(`it is longer than ${maxLineLength} characters`);
    const fields = this.#read(text);
    const formulas = this.#formulas;
    const stated = formulas.time
      ? (formulas.time.of(fields) ?? null)
      : fields.time === undefined
        ? fields.timestamp
        : fields.time;
    if (stated === undefined && this.isRecorded && this.#hasHadTime)
      throw new MalformedEvent('it has no time');
    if (stated === undefined) this.untimed++;
    else this.#hasHadTime = true;
    const time = stated === undefined ? arrivedAtMs : this.#msOf(stated);
    const begun = formulas.start?.of(fields);
    const start = begun === undefined || begun === null ? time : this.#msOf(begun);
    if (start > time) throw new MalformedEvent('it starts after its time');
    const id = formulas.id?.of(fields) ?? undefined;
    const causes = formulas.causes ? [formulas.causes.of(fields) ?? []].flat().map(idOf) : noCauses;
    return { from: this.name, start, time, fields, id: id === undefined ? id : idOf(id), causes };
  }

  #msOf(value: unknown): number {
    const { timeUnit, format } = this.spec;
    const number = typeof value === 'string' && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value;
    let ms = NaN;
    if (typeof number === 'number' || typeof number === 'bigint') {
      const isGeneric = format === 'json' || format === 'csv';
      if (isGeneric && timeUnit === undefined && number >= 1e9 && number < 1e10)
        throw new MalformedEvent('its time looks like seconds. Give the input a timeUnit');
      ms = Number(number) * unitsMs[(isGeneric && timeUnit) || 'ms'];
    } else if (typeof value === 'string') ms = isoMs(value);
    if (!(ms >= 0 && ms < latestMs))
      throw new MalformedEvent('its time is neither a number since 1970 nor in ISO 8601');
    // Times are rounded to a coarser step than `justAfterMs`, so that no event can fall between t and `t +
    // justAfterMs`.
    return Math.round(ms * 256) / 256;
  }
}
