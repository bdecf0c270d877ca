import { randomInt } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { nowMs } from '../../../base/clock.js';
import { type FieldDigests, fieldDigests, madeAnew } from '../../../base/field-digests.js';
import { addTo } from '../../../base/sets.js';
import type { CallOutcome, OperationKind } from '../../../schemas/call.js';
import type { Client } from '../clients/client.js';
import type { KnownKeys } from '../clients/known-keys.js';
import type { Ending, Field, Operation, OperationHeading } from './protocol.js';
import type { TargetMatch } from './watched-targets.js';

/** What is kept of one row: the keys in it, by the place where each was found. */
export interface SearchedRow {
  keys: Map<string, Set<string>>;
  digest: number;
  /** For a row of a watched target in which no key was found, its values. They stay in the proxy's memory. */
  fields?: readonly Field[];
  /** For a row of a watched target, if the run compares outputs. */
  output?: FieldDigests;
}

type Caller = Pick<Client, 'outputs' | 'traffic' | 'currentKeys'>;

const maxRows = 100_000;
const maxRowsLogged = 1000;
const maxRowsWithoutKeys = 1000;
/** It is never recorded, so a digest can be compared with others of its run, and not with a guess at the values. */
const salt = randomInt(2 ** 32);

export const digestOf = (text: string): number => crc32(text, salt) | 0;

export const digestOfValues = (text: string): number => digestOf(text.replace(madeAnew, ''));

/** A column may have several values, as in a statement that both sets it and tests it. */
function byColumn(fields: readonly Field[]): Map<string, unknown> {
  const columns = new Map<string, string[]>();
  for (const [column, value] of fields) {
    const name = column.replace(/^\$(?=\d+$)/, 'value');
    columns.set(name, [...(columns.get(name) ?? []), value]);
  }
  return new Map([...columns].map(([name, values]) => [name, values.length > 1 ? values : values[0]]));
}

/** An operation that searches each row for the keys of events as it comes, and lets go of the values. */
export class SearchedOperation implements Operation {
  readonly kind: OperationKind;
  readonly heading: OperationHeading;
  readonly matches: readonly TargetMatch[];
  readonly startMs = nowMs();
  readonly rows: SearchedRow[] = [];
  changedRows: number | undefined;
  isPartlyUnread = false;
  /** The values of its first rows, while `discover` watches. */
  readonly loggedRows: (readonly Field[])[] | undefined;
  readonly #known: KnownKeys;
  readonly #currentKeys: Caller['currentKeys'];
  readonly #isOutput: boolean;
  #rowCount = 0;
  #rowsWithoutKeys = 0;

  constructor(heading: OperationHeading, matches: readonly TargetMatch[], known: KnownKeys, caller: Caller) {
    this.kind = heading.kind;
    this.heading = heading;
    this.matches = matches;
    this.#known = known;
    this.#isOutput = caller.outputs !== undefined && matches.length > 0;
    this.#currentKeys = caller.currentKeys;
    this.loggedRows = caller.traffic && heading.kind !== 'read' ? [] : undefined;
  }

  get keys(): string[] {
    return this.rows.flatMap(({ keys }) => [...keys.values()].flatMap((found) => [...found]));
  }

  addRow(own: readonly Field[]): void {
    this.#rowCount++;
    if (this.#rowCount <= maxRowsLogged) this.loggedRows?.push(own);
    const fields =
      this.matches.length > 0 ? [...own, ...this.matches.flatMap(({ wildcards }) => wildcards)] : own;
    const keys = this.#keysIn(fields);
    if (keys.size === 0 && (this.matches.length === 0 || this.#rowsWithoutKeys++ >= maxRowsWithoutKeys)) {
      this.isPartlyUnread ||= this.matches.length > 0;
    } else if (this.rows.length >= maxRows) this.isPartlyUnread = true;
    else {
      const digest = digestOfValues(JSON.stringify(own));
      const row: SearchedRow = keys.size > 0 ? { keys, digest } : { keys, digest, fields };
      if (this.#isOutput) row.output = fieldDigests('', byColumn(own));
      this.rows.push(row);
    }
  }

  #keysIn(fields: readonly Field[]): SearchedRow['keys'] {
    const keys = new Map<string, Set<string>>();
    const onFound = (place: string, key: string): void => addTo(keys, place, key);
    if (this.#currentKeys) {
      // No value holds the key then. Other targets are left out, since a loop in the background may write to them.
      if (this.matches.length > 0) for (const key of this.#currentKeys) onFound('event', key);
      return keys;
    }
    for (const [column, value] of fields) this.#known.search(column, value, onFound);
    // A row with a known key elsewhere shows that the column of keys is another, unless that key is a number by chance.
    const hasSureKey = [...keys.values()].some((found) => [...found].some((key) => /\p{L}/u.test(key)));
    for (const [column, value] of hasSureKey || this.matches.length === 0 ? [] : fields)
      if (this.matches.some((match) => match.isKeyIn(column, value))) onFound(column, value);
    return keys;
  }

  /** What became of the keys that were found in one place of one row. */
  outcomeOf(ending: Ending, keyCount: number): CallOutcome {
    if (ending !== 'committed' || this.kind === 'read' || this.kind === 'function') return ending;
    if (this.changedRows === undefined) return this.isPartlyUnread ? 'partly' : 'committed';
    if (this.changedRows === 0) return 'unchanged';
    // A statement with a list of keys says how many rows it changed, and not how many for each key.
    const isWhole =
      keyCount > 1 && this.#rowCount === 1
        ? this.changedRows === keyCount
        : this.changedRows >= this.#rowCount;
    return isWhole ? 'committed' : 'partly';
  }
}
