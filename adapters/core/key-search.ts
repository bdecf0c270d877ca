import { fieldName, keyFieldNames } from '../../base/field-names.js';

const maxKnownKeys = 2000;
/** How many messages of each component are searched. A few are enough to find the field, and a search is costly. */
const maxSearches = 100;
const maxValuesSearched = 2000;

function* pathsTo(
  isWanted: (value: string) => boolean,
  mayName: (name: string) => boolean,
  roots: Record<string, unknown>,
): Generator<string> {
  const queue = Object.entries(roots);
  for (const [path, value] of queue) {
    if (typeof value === 'string' || typeof value === 'bigint') {
      if (isWanted(String(value))) yield path;
    } else if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)) {
      const fields: [unknown, unknown][] = value instanceof Map ? [...value] : Object.entries(value);
      for (const [name, item] of fields.slice(0, maxValuesSearched - queue.length)) {
        if (Array.isArray(value)) queue.push([`${path}[${String(name)}]`, item]);
        else if (typeof name === 'string' && fieldName.test(name)) {
          const shown = mayName(name) ? name : 'YOUR_FIELD';
          queue.push([shown.includes('-') ? `${path}["${shown}"]` : `${path}.${shown}`, item]);
        }
      }
    }
  }
}

/**
 * Finds where a message keeps its event's key, when the scenario's expression does not find it. It looks for the
 * first keys that went by in other messages, and gives only the field's path, as in `body.data.orderId`. A name
 * that may be data is replaced by `YOUR_FIELD`.
 */
export class KeySearch {
  readonly #known: Set<string>;
  /** By component: how many messages were searched, and the different keys that each field has held. */
  readonly #searches = new Map<string, { count: number; fields: Map<string, Set<string>> }>();

  readonly #mayName: (name: string) => boolean;

  constructor(known: readonly string[], keyExpression: string) {
    this.#mayName = keyFieldNames([keyExpression]);
    this.#known = new Set(known);
  }

  learn(keys: readonly string[]): void {
    if (this.#known.size < maxKnownKeys) for (const key of keys) this.#known.add(key);
  }

  /**
   * Returns the path of the field in this message that has held the most different keys so far, or an empty string. A
   * quantity can look like a key by chance, but it seldom has as many different values.
   */
  fieldIn(
    component: string,
    keys: readonly string[] | undefined,
    read: () => Record<string, unknown>,
  ): string {
    const search = this.#searches.get(component) ?? { count: 0, fields: new Map<string, Set<string>>() };
    this.#searches.set(component, search);
    if (search.count++ >= maxSearches || keys?.some((key) => this.#known.has(key))) return '';
    let last = '';
    const paths: string[] = [];
    for (const path of pathsTo((value) => this.#known.has((last = value)), this.#mayName, read())) {
      search.fields.set(path, (search.fields.get(path) ?? new Set<string>()).add(last));
      paths.push(path);
    }
    const size = (path: string): number => search.fields.get(path)?.size ?? 0;
    return paths.toSorted((a, b) => size(b) - size(a))[0] ?? '';
  }
}
