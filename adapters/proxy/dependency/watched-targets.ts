import type { DependencyPlan } from '../../../base/addresses.js';
import { lruMap } from '../../../base/lru.js';
import { maxKeyLength } from '../../../base/messages/message-variables.js';
import { hasTables, mayBeSameTable, wildcardsIn } from '../../../base/targets.js';
import type { KnownKeys } from '../clients/known-keys.js';
import type { Field } from './protocol.js';

/** One of the scenario's targets that an operation writes to. */
export interface TargetMatch {
  pattern: string;
  /** What each `*` of the pattern stands for, as fields named `*1`, `*2` and so on. */
  wildcards: readonly Field[];
  /** Whether this column is known to hold the key, so that its value is one even if no message has carried it. */
  isKeyIn(column: string, value: string): boolean;
  /** Keeps a row in which no key was found. If its column of keys is learnt later, `onKey` is called. */
  awaitKey(fields: readonly Field[], onKey: (column: string, key: string) => void): void;
}

interface WaitingRow {
  fields: readonly Field[];
  onKey: (column: string, key: string) => void;
}

const maxWaitingRows = 20_000;
const maxValuesIndexed = 200_000;
const mayBeKey = (value: string): boolean => /^[^{[]/.test(value) && value.length <= maxKeyLength;
/** A number may stand in a column by chance, so it takes this many in a row to show that the column holds the keys. */
const leastAgreeingNumbers = 5;

/**
 * Finds which column of one target holds the key. A source that makes its own keys stores an event before any message has
 * carried its key, so the row seems to have none. Such rows wait here. When messages then carry new keys that each stand in
 * that one column of one row, the column is taken for the key's, in the rows that waited and in all later ones.
 */
class KeyColumn {
  #name: string | undefined;
  #likely = { name: '', keys: 0 };
  readonly #rows: WaitingRow[] = [];
  /** For each value in the waiting rows, its column. It is empty if the value stands in several places. */
  readonly #columns = lruMap<string, string>(maxValuesIndexed);

  constructor(stated: string | undefined, known: KnownKeys) {
    this.#name = stated?.toLowerCase();
    if (stated === undefined) known.on('added', (key) => this.#learn(key));
  }

  holds(column: string, value: string): boolean {
    return column.toLowerCase() === this.#name && mayBeKey(value);
  }

  wait(all: readonly Field[], onKey: WaitingRow['onKey']): void {
    if (this.#name !== undefined || this.#rows.length >= maxWaitingRows) return;
    const fields = all.filter(([, value]) => mayBeKey(value));
    this.#rows.push({ fields, onKey });
    for (const [column, value] of fields) this.#columns.set(value, this.#columns.has(value) ? '' : column);
  }

  #learn(key: string): void {
    const name = this.#columns.get(key);
    // A value that stands in several places says nothing either way.
    if (name === '' || this.#name !== undefined) return;
    this.#likely = { name: name ?? '', keys: name === this.#likely.name ? this.#likely.keys + 1 : 1 };
    if (name === undefined || (!/\p{L}/u.test(key) && this.#likely.keys < leastAgreeingNumbers)) return;
    this.#name = name.toLowerCase();
    this.#columns.clear();
    for (const { fields, onKey } of this.#rows.splice(0))
      for (const [column, value] of fields) if (column === name) onKey(column, value);
  }
}

const none: readonly never[] = [];

/** The targets of one dependency that the scenario reads as `accepted` or `effects`. */
export class WatchedTargets {
  readonly #hasTables: boolean;
  readonly #targets: { pattern: string; column: KeyColumn | undefined }[];

  constructor({ address, watched, areKeysKnown }: DependencyPlan, known: KnownKeys) {
    this.#hasTables = hasTables(address.protocol);
    this.#targets = watched.map(({ pattern, column }) => ({
      pattern,
      column: areKeysKnown ? undefined : new KeyColumn(column, known),
    }));
  }

  matching(target: string): readonly TargetMatch[] {
    if (this.#targets.length === 0) return none;
    return this.#targets.flatMap(({ pattern, column }) => {
      const found = this.#hasTables ? mayBeSameTable(target, pattern) && none : wildcardsIn(target, pattern);
      if (!found) return [];
      return {
        pattern,
        wildcards: found.map((text, index): Field => [`*${index + 1}`, text]),
        isKeyIn: (name, value) => column?.holds(name, value) ?? false,
        awaitKey: (fields, onKey) => column?.wait(fields, onKey),
      };
    });
  }
}
