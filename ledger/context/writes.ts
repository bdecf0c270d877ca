// Works out what the writes of each event have left in one target.
import { addTo } from '../../base/sets.js';
import type { CallRecord } from '../fold/calls.js';

/** One event's writes to one target, in the order of their commits, and what else is known of it. */
export interface EventWrites {
  calls: readonly CallRecord[];
  /** Whether its writer had cause to do the work twice: it got a message again, or an answer was lost or late. */
  mayBeRedone: boolean;
  /** Whether a fault or a death came so soon after its last write that further writes may have been prevented. */
  mayBeCutShort: boolean;
  /** How many different messages of it the writer got. It is 0 if the writer has no adapter. */
  parts: number;
}

export interface WrittenEffects {
  /** How many effects are surely stored. More than one is a doubled effect. */
  count: number;
  /** With a count of 0 there may be an effect all the same, and with a greater one there may be a further effect. */
  isUnsure: boolean;
}

const isInDoubt = ({ outcome }: CallRecord): boolean => outcome === 'unknown' || outcome === 'partly';
const isSure = ({ outcome }: CallRecord): boolean => outcome === 'committed';
const commitOf = ({ incarnation, commit }: CallRecord): string => `${incarnation.id} ${commit}`;
export const statementOf = (call: CallRecord): string => `${commitOf(call)} ${call.startMs}`;
const distinct = (calls: readonly CallRecord[], by: (call: CallRecord) => unknown): number =>
  new Set(calls.map(by)).size;

/** The writes that may have changed something. An upsert, or a request with an idempotency key, counts once however often it ran. */
function effective(all: readonly CallRecord[]): CallRecord[] {
  const calls = all.filter((call) => isSure(call) || isInDoubt(call));
  const isRepeatable = ({ isIdempotent, kind }: CallRecord): boolean => isIdempotent || kind === 'upsert';
  const idOf = ({ shape, digest }: CallRecord): string => `${shape} ${digest}`;
  const lastDelete = calls.findLastIndex((call) => call.kind === 'delete' && isSure(call));
  const kept = new Map<string, CallRecord>();
  for (const call of calls.slice(lastDelete + 1).filter(isRepeatable)) {
    const first = kept.get(idOf(call));
    if (!first || (isInDoubt(first) && isSure(call))) kept.set(idOf(call), call);
  }
  return calls.slice(lastDelete + 1).filter((call) => !isRepeatable(call) || kept.get(idOf(call)) === call);
}

/** How many writes of each statement an event has. All inserts count as one statement. */
function countsOf(calls: readonly CallRecord[]): Map<number | 'insert', number> {
  const counts = new Map<number | 'insert', number>();
  for (const { kind, shape } of calls) {
    const name = kind === 'insert' ? kind : shape;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return counts;
}

/** A write that failed, and that neither a retry nor an earlier run of it has made up for. The event is then only half done. */
function hasUnmendedFailure({ calls, parts }: EventWrites): boolean {
  const succeeded = calls.filter((call) => isSure(call) || call.outcome === 'unchanged');
  const mends = (failed: CallRecord, other: CallRecord): boolean =>
    other.digest === failed.digest ||
    (parts <= 1 && (other.shape === failed.shape || failed.kind === 'insert'));
  return calls.some((call) => call.outcome === 'failed' && !succeeded.some((other) => mends(call, other)));
}

/**
 * Counts the effects of each event in one target.
 *
 * The same row, inserted by two statements, is a doubled effect. Of an update or of a different row, the wire can't tell
 * whether it is a repeat or a further step. So an event that may have been worked on twice is compared with those that were
 * not: if it has a write which they lack, it is in doubt. For example, if each event has one `UPDATE … SET n = n + 1`, and one
 * that was delivered again has two, that one was written again.
 */
export class WriteCounter {
  /** For each statement, the fewest writes among the events that were worked on once. */
  readonly #usual: Map<number | 'insert', number> | undefined;
  /** Whether all those events have the same number of inserts for each part. */
  readonly #hasSteadyInserts: boolean;
  /** Whether some split event has a different row for each of its parts. */
  readonly #hasRowForEachPart: boolean;
  /** The statements that most events have, among them all that were not cut short. */
  readonly #steps: (number | 'insert')[];

  constructor(events: readonly EventWrites[]) {
    const written = events
      .map((event) => ({ ...event, calls: effective(event.calls) }))
      .filter(({ calls }) => calls.length > 0);
    const plain = written.filter(({ mayBeRedone, parts }) => !mayBeRedone || parts === 0);
    const perPart = plain.map(
      ({ calls, parts }) =>
        new Map([...countsOf(calls)].map(([name, count]) => [name, count / Math.max(1, parts)])),
    );
    const fewest = (name: number | 'insert'): number =>
      perPart.reduce((least, counts) => Math.min(least, counts.get(name) ?? 0), Infinity);
    this.#usual = perPart[0] && new Map([...perPart[0].keys()].map((name) => [name, fewest(name)]));
    this.#hasSteadyInserts = new Set(perPart.map((counts) => counts.get('insert'))).size <= 1;
    this.#hasRowForEachPart = written.some(({ calls, parts }) => parts > 1 && calls.length >= parts);
    const counted = written.map(({ calls, mayBeCutShort }) => ({ counts: countsOf(calls), mayBeCutShort }));
    this.#steps = [...new Set(counted.flatMap(({ counts }) => [...counts.keys()]))].filter((name) => {
      const lacking = counted.filter(({ counts }) => !counts.has(name));
      return lacking.length * 2 < counted.length && lacking.every(({ mayBeCutShort }) => mayBeCutShort);
    });
  }

  effectsOf(event: EventWrites): WrittenEffects {
    const calls = effective(event.calls);
    const sure = calls.filter(isSure);
    const doubtful = calls.filter(isInDoubt);
    if (sure.length === 0) {
      const done = event.calls.filter(isSure);
      // A delete is the effect, unless it only took back what the event had written before.
      const isRemoval = done.length > 0 && done.every(({ kind }) => kind === 'delete');
      return isRemoval
        ? { count: 1, isUnsure: false }
        : { count: 0, isUnsure: done.length + doubtful.length > 0 };
    }
    const lacksAPart = this.#hasRowForEachPart && sure.length < event.parts;
    const mayBeDeleted = doubtful.some(
      ({ kind, endMs }) => kind === 'delete' && endMs >= (sure.at(-1)?.endMs ?? 0),
    );
    const lacksAStep = this.#steps.some((name) => !countsOf(calls).has(name));
    if (lacksAPart || lacksAStep || mayBeDeleted || hasUnmendedFailure(event))
      return { count: 0, isUnsure: true };

    const count = this.#copiesIn(
      sure.filter(({ kind }) => kind === 'insert'),
      event,
    );
    const mayBeRedone = event.mayBeRedone || doubtful.length > 0;
    const inserts = calls.filter(({ kind }) => kind === 'insert');
    const isSpread = distinct(inserts, commitOf) > Math.max(1, event.parts);
    return { count, isUnsure: (count === 1 && isSpread) || (mayBeRedone && this.#hasSurplus(calls, event)) };
  }

  /** How many times the event's rows are there, as far as that is certain. */
  #copiesIn(inserts: readonly CallRecord[], event: EventWrites): number {
    const statements = new Map<number, Set<string>>();
    for (const call of inserts) addTo(statements, call.digest, statementOf(call));
    const usual = (this.#usual?.get('insert') ?? 1) * Math.max(1, event.parts);
    // Equal parts of a split event give equal rows, and so do equal lines in one statement.
    const equalRows =
      event.parts > 1 && !event.mayBeRedone
        ? 1
        : Math.max(1, ...[...statements.values()].map(({ size }) => size));
    const isSurplusSure = event.mayBeRedone && this.#hasSteadyInserts && usual > 0 && inserts.length > usual;
    return Math.max(equalRows, isSurplusSure ? Math.ceil(inserts.length / usual) : 1);
  }

  #hasSurplus(calls: readonly CallRecord[], { parts }: EventWrites): boolean {
    const usual = this.#usual;
    if (calls.length === 1 || !usual) return calls.length > Math.max(1, parts);
    return [...countsOf(calls)].some(([name, count]) => count > (usual.get(name) ?? 0) * Math.max(1, parts));
  }
}
