import { EventEmitter } from 'node:events';
import { keyFieldNames } from '../../../base/field-names.js';
import { KeyFinder } from '../../../base/key-finder.js';
import { lruMap } from '../../../base/lru.js';

const maxKeys = 2_000_000;
const maxNumberedFields = 10_000;
/** A field's name in JSON or in a form. */
const fieldName =
  /"([A-Za-z_][A-Za-z_-]{0,39}\d{0,2})"\s{0,8}:|(?:^|&)([A-Za-z_][A-Za-z_[\]-]{0,39}\d{0,2})=/g;

/**
 * The keys of the run's events, as far as the proxy knows them, and a search for them in the values of a call.
 *
 * A key is found as a whole value, or inside one if no letter or digit touches it. Each find comes with its place, so that
 * the run can later tell the column of keys from one whose numbers only happen to equal keys. For example, in the column
 * `payload`, the value `{"orderId":7,"items":2}` gives 7 at `payload.orderId` and 2 at `payload.items`. Places are
 * recorded, and a name may be data, as in `{"Margaret":7}`. So a field that is not named like a key's gets a number: `payload.#1`.
 */
export class KnownKeys extends EventEmitter<{ added: [key: string] }> {
  readonly #keys = lruMap<string, true>(maxKeys);
  readonly #finder = new KeyFinder(this.#keys);
  readonly #mayName: (name: string) => boolean;
  readonly #fieldNumbers = new Map<string, number>();

  /** `keyFields` is what the scenario says of where keys are: its key expression, and the columns that it states. */
  constructor(keyFields: readonly string[] = []) {
    super();
    this.#mayName = keyFieldNames(keyFields);
  }

  add(keys: readonly string[]): void {
    for (const key of keys) {
      if (key === '' || this.#keys.get(key)) continue;
      this.#keys.set(key, true);
      this.#finder.expect(key);
      this.emit('added', key);
    }
  }

  search(column: string, value: string, onFound: (place: string, key: string) => void): void {
    let names: RegExpExecArray[] | undefined;
    let [name, separators, countedTo] = [-1, 0, 0];
    this.#finder.find(value, (key, at) => {
      if (key.length === value.length) return onFound(column, key);
      for (; countedTo < at; countedTo++)
        if (value[countedTo] === '/' || value[countedTo] === ':') separators++;
      countedTo += key.length;
      names ??= [...value.matchAll(fieldName)];
      while ((names[name + 1]?.index ?? Infinity) < at && !this.#isNameAt(names[name + 1], at)) name++;
      const field = names[name]?.[1] ?? names[name]?.[2];
      onFound(
        field === undefined ? `${column}[${separators}]` : `${column}.${this.#recordedName(field)}`,
        key,
      );
    });
  }

  #recordedName(field: string): string {
    if (this.#mayName(field)) return field;
    const numbers = this.#fieldNumbers;
    if (!numbers.has(field) && numbers.size < maxNumberedFields) numbers.set(field, numbers.size + 1);
    return `#${numbers.get(field) ?? 0}`;
  }

  /** Whether the key that was found is itself the name of a field, as in a map by key. */
  #isNameAt(name: RegExpExecArray | undefined, at: number): boolean {
    return name !== undefined && at < name.index + name[0].length;
  }
}
