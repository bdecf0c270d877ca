import { addTo } from '../../base/sets.js';
import type { CallRecord } from '../fold/calls.js';

/** What the writes of one event to one target have left there. */
export interface WrittenEffects {
  /** How many effects are surely stored. More than one is a doubled effect. */
  count: number;
  /** With a count of 0 there may be an effect all the same, and with a greater one there may be a further effect. */
  isUnsure: boolean;
}

const isInDoubt = ({ outcome }: CallRecord): boolean => outcome === 'unknown' || outcome === 'partly';

/** Leaves out each call that repeats an earlier one under the same idempotency key. One that surely took effect goes first. */
function withoutIdempotentRepeats(calls: readonly CallRecord[]): CallRecord[] {
  const idOf = ({ shape, digest }: CallRecord): string => `${shape} ${digest}`;
  const firsts = new Map<string, CallRecord>();
  for (const call of calls.filter(({ isIdempotent }) => isIdempotent)) {
    const first = firsts.get(idOf(call));
    if (!first || (isInDoubt(first) && !isInDoubt(call))) firsts.set(idOf(call), call);
  }
  return calls.filter((call) => !call.isIdempotent || firsts.get(idOf(call)) === call);
}

/** Whether the same update ran for this event in more than one commit. */
function wasWrittenAgain(calls: readonly CallRecord[]): boolean {
  const commits = new Map<number, Set<string>>();
  for (const { kind, shape, incarnation, commit } of calls)
    if (kind === 'update') addTo(commits, shape, `${incarnation.id} ${commit}`);
  return [...commits.values()].some(({ size }) => size > 1);
}

/**
 * Counts the effects of one event from its writes to one target, which must be in the order of their commits.
 *
 * Each insert is an effect. An upsert, an update or a delete is one only if there is no other. Different rows that one
 * commit inserts are taken for one effect, such as the lines of an order. For example, an insert whose answer was lost and
 * that was run again gives a count of 2. With ON CONFLICT DO NOTHING the second changes nothing, and the count is 1.
 *
 * @param wasDeliveredAgain Whether the writer got the event more than once. One commit may then hold a batch with both copies.
 */
export function effectsOfWrites(all: readonly CallRecord[], wasDeliveredAgain: boolean): WrittenEffects {
  const calls = withoutIdempotentRepeats(
    all.filter((call) => call.outcome === 'committed' || isInDoubt(call)),
  );
  const sure = calls.filter((call) => !isInDoubt(call));
  let [inserted, isOtherwiseWritten, wasRemoved, mayBeRepeat] = [0, false, false, false];
  const rowsByCommit = new Map<string, Set<number>>();
  for (const { kind, incarnation, commit, digest } of sure) {
    const id = `${incarnation.id} ${commit}`;
    if (kind === 'delete') {
      wasRemoved ||= inserted > 0 || isOtherwiseWritten;
      [inserted, isOtherwiseWritten] = [0, !wasRemoved];
      rowsByCommit.clear();
    } else if (kind === 'insert') {
      const isFurtherLine = rowsByCommit.get(id)?.has(digest) === false;
      if (isFurtherLine) mayBeRepeat ||= wasDeliveredAgain;
      else inserted++;
      addTo(rowsByCommit, id, digest);
    } else isOtherwiseWritten = true;
  }
  const count = Math.max(inserted, Number(isOtherwiseWritten));
  const doubtful = calls.filter(isInDoubt);
  if (count === 0) return { count, isUnsure: wasRemoved || doubtful.length > 0 };
  // A delete that may have gone through leaves even the first effect in doubt.
  const lastSureMs = sure.at(-1)?.endMs ?? 0;
  if (inserted > 0 && doubtful.some(({ kind, endMs }) => kind === 'delete' && endMs >= lastSureMs))
    return { count: 0, isUnsure: true };
  const mayHaveAnother = doubtful.some(({ kind }) => kind === 'insert') || wasWrittenAgain(calls);
  return { count, isUnsure: mayBeRepeat || mayHaveAnother };
}
