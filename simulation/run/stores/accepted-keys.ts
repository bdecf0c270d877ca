import { maxKeyLength } from '../../../base/messages/message-variables.js';
import { counted } from '../../../base/text.js';
import { keyIn, type KeyListReadings } from './key-lists.js';

export interface AcceptedKeys {
  /** Null if the list can't be trusted at all. */
  keys: string[] | null;
  problem?: string;
}

const maxCompared = 1000;
const punctuationOf = (text: string): string[] => text.match(/[^\p{L}\p{N}]/gu) ?? [];

/** Returns a test of whether a line looks like these keys. A header, a footer or a row of several columns has other characters. */
function resembling(keys: readonly string[]): (line: string) => boolean {
  const known = keys.slice(0, maxCompared);
  const marks = new Set(known.flatMap(punctuationOf));
  const needsDigit = known.every((key) => /\d/.test(key));
  return (line) =>
    line.length <= maxKeyLength &&
    (!needsDigit || /\d/.test(line)) &&
    punctuationOf(line).every((mark) => marks.has(mark));
}

/** The accepted keys among those that we know. If all events come from the workload, any other line can be ignored. */
export const acceptedAmong = ({ after }: KeyListReadings, isKey: (key: string) => boolean): string[] => [
  ...new Set((after.accepted?.lines ?? []).flatMap((line) => keyIn(line, isKey) ?? [])),
];

/**
 * The accepted keys where components make their own events. A key that a source accepted and never published appears in
 * no message, so only this list shows it. Such a line counts as a key if it looks like the others, and belongs to this run.
 */
export function acceptedWithUnsent(
  readings: KeyListReadings,
  isKey: (key: string) => boolean,
  isAttached: boolean,
): AcceptedKeys {
  const { before, atCutoff, after } = readings;
  const seen = acceptedAmong(readings, isKey);
  const isUnseen = (line: string): boolean => keyIn(line, isKey) === undefined;
  const looksLikeAKey = resembling(seen);
  const isHeader = (line: string, index: number): boolean => index === 0 && !looksLikeAKey(line.trim());
  const unseen = ((atCutoff ?? after).accepted?.lines ?? []).filter(
    (line, index) => isUnseen(line) && !isHeader(line, index),
  );

  const old = new Set(before.accepted?.lines);
  const finished = new Set(before.stores.flatMap(({ lines }) => lines.map((line) => line.trim())));
  const pending = unseen.filter(
    (line) => old.has(line) && !finished.has(line.trim()) && looksLikeAKey(line.trim()),
  );
  const oldSent = isAttached ? 0 : [...old].filter((line) => !isUnseen(line)).length;
  // If most of what was listed beforehand was sent in this run, it was the source's backlog, so all of it must arrive.
  const isBacklog = oldSent > pending.length;
  const unsent = [...unseen.filter((line) => !old.has(line)), ...(isBacklog ? pending : [])].map((line) =>
    line.trim(),
  );

  if (unsent.length > 0 && (seen.length === 0 || !unsent.every(looksLikeAKey))) {
    const problem =
      'lifecycle.accepted printed lines that are not like the keys in the messages. Have it print bare keys, one a line, as psql -At does.';
    return { keys: null, problem };
  }
  const keys = [...new Set([...seen, ...unsent])];
  if (isBacklog || oldSent === 0) return { keys };
  return {
    keys,
    problem: `Of the keys that lifecycle.accepted listed before the run, ${oldSent} were sent and ${counted(pending.length, 'other')} were not. Have it list only those that this run owes.`,
  };
}
