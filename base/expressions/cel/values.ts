import type { CelInput, CelMap, CelValue } from '@bufbuild/cel';
import type { Duration, Timestamp } from '@bufbuild/protobuf/wkt';
import { cel } from './library.js';

/**
 * Reads a field of an object. Inherited fields don't count, so `constructor` is found only if the data has such a
 * field.
 */
export function fieldOf(holder: unknown, name: string): unknown {
  const isMapping = typeof holder === 'object' && holder !== null && !Array.isArray(holder);
  return isMapping && Object.hasOwn(holder, name) ? (holder as Record<string, unknown>)[name] : undefined;
}

/**
 * Presents an object to the CEL library as a map. Given the object itself, the library would copy it at each step,
 * and would mistake a field named `constructor` or `$typeName` for a marker of the object's type.
 */
class Fields {
  readonly #object: object;
  #converted: Map<string, CelInput> | undefined;

  constructor(object: object) {
    this.#object = object;
  }

  get size(): number {
    return this.keys().length;
  }

  keys(): string[] {
    return Object.keys(this.#object).filter((name) => fieldOf(this.#object, name) !== undefined);
  }

  get(name: unknown): CelInput | undefined {
    const value = typeof name === 'string' ? fieldOf(this.#object, name) : undefined;
    if (typeof value !== 'object' || value === null) return value as CelInput | undefined;
    // The converted value is cached, because a loop may read the same list in every iteration.
    const known = this.#converted?.get(name as string) ?? toCel(value);
    (this.#converted ??= new Map()).set(name as string, known);
    return known;
  }

  entries(): [string, CelInput | undefined][] {
    return this.keys().map((name) => [name, this.get(name)]);
  }
}

export function toCel(value: unknown): CelInput {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array)
    return (value ?? null) as CelInput;
  if (Array.isArray(value)) return cel().celList(value.map(toCel));
  if (value instanceof Date) return cel().timestampFromDate(value);
  return cel().celMap(new Fields(value) as unknown as Map<string, CelInput>);
}

const objectOf = (map: CelMap): object =>
  Object.fromEntries([...map].map(([key, item]) => [String(fromCel(key)), fromCel(item)]));

/**
 * Converts a CEL result to plain JavaScript. A timestamp becomes a Date, and a duration or a type becomes a string.
 */
export function fromCel(value: CelValue): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Uint8Array) return Buffer.from(value);
  const { isCelList, isCelMap, isCelType, isCelUint } = cel();
  if (isCelList(value)) return [...value].map(fromCel);
  if (isCelMap(value)) return objectOf(value);
  if (isCelUint(value)) return value.value;
  if (isCelType(value)) return value.name;
  const { durationMs, timestampDate } = cel();
  return value.desc.name === 'Timestamp'
    ? timestampDate(value.message as Timestamp)
    : `${durationMs(value.message as Duration) / 1000}s`;
}
