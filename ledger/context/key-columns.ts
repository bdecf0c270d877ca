import { addTo } from '../../base/sets.js';
import { type DependencyTarget, mayBeSameTable } from '../../base/targets.js';
import type { CallRecord } from '../fold/calls.js';

/** The calls that are about the events whose keys they carry, and those that are not. */
export interface SortedCalls {
  /** One for each row, from the column that holds the event's key. */
  chosen: CallRecord[];
  /** One for each row in which a key was found only by chance. */
  keyless: CallRecord[];
  /** Two columns that could each be the key's, and that name different events in some row. */
  rivals: [string, string] | undefined;
}

const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '');
const lastName = (path: string): string => letters(path.split('.').at(-1) ?? '');
const sameKeys = (a: CallRecord, b: CallRecord): boolean =>
  a.keys.length === b.keys.length && a.keys.every((key, index) => key === b.keys[index]);

function rowsOf(calls: readonly CallRecord[]): CallRecord[][] {
  const rows = new Map<string, Set<CallRecord>>();
  for (const call of calls) addTo(rows, `${call.incarnation.id} ${call.row}`, call);
  return [...rows.values()].map((row) => [...row]);
}

/**
 * Finds the column that holds the event's key, among the calls to one target.
 *
 * The proxy reports every value that equals a key. If keys are numbers, so does a quantity: `INSERT INTO shipments
 * (order_id, quantity) VALUES (5, 2)` carries the keys 5 and 2. The column that the scenario states wins, then one that
 * has the name of the key's field, and then the one with the most different keys. Another column counts only in a row that
 * lacks the winner, and only if its keys have letters.
 *
 * @param keyExpression `lifecycle.key`, such as `body.orderId`.
 */
export function sortByKeyColumn(
  calls: readonly CallRecord[],
  keyExpression: string | null,
  stated?: string,
): SortedCalls {
  const keysByColumn = new Map<string, Set<string>>();
  for (const { column, keys } of calls) for (const key of keys) addTo(keysByColumn, column, key);
  // Many tables have an `id` of their own, so that name proves nothing.
  const field = lastName(keyExpression ?? '').replace(/^id$/, '');
  const isNamed = (column: string): boolean =>
    stated === undefined
      ? field !== '' && lastName(column) === field
      : `${column.toLowerCase().replace(/\[\d+\]$/, '')}.`.startsWith(`${stated.toLowerCase()}.`);
  const size = (column: string): number => keysByColumn.get(column)?.size ?? 0;
  const hasLetters = (column: string): boolean =>
    [...(keysByColumn.get(column) ?? [])].every((key) => /\p{L}/u.test(key));
  // A database numbers its rows as a workload numbers its events, so an `id` that no insert states is the database's own.
  const inserted = new Set(
    calls.flatMap(({ kind, column }) => (kind === 'insert' || kind === 'upsert' ? column : [])),
  );
  const isSerial = (column: string): boolean =>
    letters(column) === 'id' && !inserted.has(column) && !hasLetters(column);
  const columns = [...keysByColumn.keys()]
    .filter((column) => isNamed(column) || (stated === undefined && !isSerial(column)))
    .sort((a, b) => Number(isNamed(b)) - Number(isNamed(a)) || size(b) - size(a));
  const isCredible = (column: string, rank: number): boolean =>
    rank === 0 || isNamed(column) || hasLetters(column);
  const ranks = new Map(columns.filter(isCredible).map((column, rank) => [column, rank]));

  const sorted: SortedCalls = { chosen: [], keyless: [], rivals: undefined };
  for (const row of rowsOf(calls)) {
    const [first] = row
      .filter(({ column }) => ranks.has(column))
      .sort((a, b) => (ranks.get(a.column) ?? 0) - (ranks.get(b.column) ?? 0));
    if (!first) {
      sorted.keyless.push(...row.slice(0, 1));
      continue;
    }
    sorted.chosen.push(first);
    const isRival = (other: CallRecord): boolean =>
      !sameKeys(first, other) && size(other.column) * 2 >= size(first.column);
    const isSettled = stated === undefined && isNamed(first.column);
    const rival = isSettled
      ? undefined
      : row.find((other) => columns.includes(other.column) && isRival(other));
    if (rival) sorted.rivals ??= [first.column, rival.column];
  }
  return sorted;
}

/** The calls, of all dependencies and targets, that are about the events whose keys they carry. */
export function callsAboutEvents(
  calls: readonly CallRecord[],
  keyExpression: string | null,
  stated: readonly DependencyTarget[],
): Set<CallRecord> {
  const statedColumn = (call: CallRecord): string | undefined =>
    stated.find(
      ({ dependency, pattern }) => dependency === call.dependency && mayBeSameTable(call.target, pattern),
    )?.column;
  const byTarget = new Map<string, Set<CallRecord>>();
  for (const call of calls) addTo(byTarget, `${call.dependency} ${call.target || call.verb}`, call);
  return new Set(
    [...byTarget.values()].flatMap(
      ([...own]) => sortByKeyColumn(own, keyExpression, own[0] && statedColumn(own[0])).chosen,
    ),
  );
}
