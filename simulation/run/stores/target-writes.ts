// Picks, from all calls, the writes that speak for one `accepted` or `effects`, and what is known of each event beside them.
import { addTo } from '../../../base/sets.js';
import { mayBeSameTable } from '../../../base/targets.js';
import { ComponentGraph } from '../../../ledger/context/component-graph.js';
import { type EventWrites, statementOf } from '../../../ledger/context/writes.js';
import type { CallRecord } from '../../../ledger/fold/calls.js';
import type { Ledger } from '../../../ledger/fold/ledger.js';
import { has, startOf } from '../../../ledger/fold/steps.js';
import type { WrittenSource } from '../../scenario/store-sources.js';

export function isWriteTo(call: CallRecord, { dependency, by, pattern }: WrittenSource): boolean {
  if (call.dependency !== dependency || call.kind === 'read') return false;
  return by === 'table'
    ? call.kind !== 'function' && mayBeSameTable(call.target, pattern)
    : call.target === pattern;
}

/**
 * Returns a test of whether a write is the work of these ends. An API may insert the very row that an end is to update, and
 * that must not count for the end. If the ends never write to the target, a program behind them may do it for them, once the
 * event is under way.
 */
export function isWorkOf(
  ends: readonly string[],
  writes: readonly CallRecord[],
  ledger: Ledger,
): (call: CallRecord) => boolean {
  if (writes.some(({ component }) => ends.includes(component)))
    return ({ component }) => ends.includes(component);
  const { next, senders, receivers } = ledger.flow;
  const graph = new ComponentGraph(next);
  const isBehind = (name: string): boolean =>
    ends.some((end) => graph.reaches(end, name)) || (!senders.has(name) && !receivers.has(name));
  const isUnderWay = (key: string, { incarnation, startMs }: CallRecord): boolean =>
    ledger.stepsOf(key).some((step) => !has(step, 'http') && startOf(step) <= incarnation.corrected(startMs));
  return (call) => isBehind(call.component) && call.keys.every((key) => isUnderWay(key, call));
}

/**
 * An insert of several rows may skip those that are there already, and say only how many it took. If that is the number of its
 * events which had no row yet, it took those.
 */
export function withSkipsResolved(calls: readonly CallRecord[]): CallRecord[] {
  const statements = new Map<string, Set<CallRecord>>();
  for (const call of calls) addTo(statements, statementOf(call), call);
  const stored = new Set<string>();
  const isNew = (key: string): boolean => stored.size < stored.add(key).size;
  return [...statements.values()].flatMap(([...rows]) => {
    const fresh = new Set(rows.flatMap(({ keys }) => keys).filter((key) => !stored.has(key)));
    const isResolved = rows.every(
      ({ kind, outcome, changedRows }) =>
        kind === 'insert' && outcome === 'partly' && changedRows === fresh.size,
    );
    if (isResolved)
      return rows.flatMap((row) =>
        row.keys.map((key): CallRecord => ({
          ...row,
          keys: [key],
          outcome: isNew(key) ? 'committed' : 'unchanged',
        })),
      );
    for (const { keys, outcome } of rows) if (outcome === 'committed') keys.forEach(isNew);
    return rows;
  });
}

/** `ends` are the components whose deliveries lead to the writes. */
export function writesByEvent(
  calls: readonly CallRecord[],
  ends: readonly string[],
  ledger: Ledger,
): Map<string, EventWrites> {
  const byKey = new Map<string, Set<CallRecord>>();
  for (const call of calls) for (const key of call.keys) addTo(byKey, key, call);
  const events = [...byKey].map(([key, [...own]]): [string, EventWrites] => {
    const deliveries = ledger
      .stepsOf(key)
      .filter((step) => step.type === 'delivery' && ends.includes(step.component) && !has(step, 'withheld'));
    const parts = new Set(deliveries.map(({ digest }) => digest)).size;
    const isHit = ledger.calls.hitsOn(key).length > 0;
    // With no adapter at the end, nothing shows how often it got the event.
    const mayBeRedone =
      deliveries.length !== parts || parts === 0 || isHit || own.some(({ outcome }) => outcome === 'unknown');
    const last = own.findLast(({ outcome }) => outcome === 'committed');
    const mayBeCutShort = isHit || last?.incarnation.brokeSoonAfter(last) === true;
    return [key, { calls: own, parts, mayBeRedone, mayBeCutShort }];
  });
  return new Map(events);
}
