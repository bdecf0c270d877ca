/** A binding, a queue or an exchange came or went. `clock` is the incarnation that saw it happen. */
export interface PresenceChange {
  atMs: number;
  isThere: boolean;
  clock: string;
}

/** When a message was routed: at some moment between these two, which were read from `clock`. */
export interface TimeSpan {
  fromMs: number;
  toMs: number;
  clock: string;
}

/** After every change that there has been. */
export const atLast: TimeSpan = { fromMs: Infinity, toMs: Infinity, clock: '' };

export type Presence = 'yes' | 'maybe' | 'no';

/** A change is observed when the broker's answer arrives, which is a little after it took effect. */
const answerLagMs = 250;
/** Clocks that differ by less than this are not corrected. */
const skewMs = 50;
const maxChanges = 64;

const inOrder = (changes: readonly PresenceChange[]): PresenceChange[] =>
  changes.toSorted((a, b) => a.atMs - b.atMs || Number(a.isThere) - Number(b.isThere));

/** Adds a change. A full history gives up a repeat, such as a second bind in a row, or else its oldest change. */
export function withChange(
  changes: readonly PresenceChange[] = [],
  change: PresenceChange,
): PresenceChange[] {
  const all = inOrder([...changes, change]);
  if (all.length <= maxChanges) return all;
  const repeat = all.findIndex(({ isThere }, index) => all[index - 1]?.isThere === isThere);
  return all.toSpliced(Math.max(repeat, 0), 1);
}

/** `isNew` says that the thing cannot have been there before the first of these changes. */
export function presenceDuring(changes: readonly PresenceChange[], span: TimeSpan, isNew: boolean): Presence {
  const sorted = inOrder(changes);
  const states = new Set<boolean | undefined>();
  let before = isNew && sorted.length < maxChanges ? false : undefined;
  for (const [index, { atMs, isThere, clock }] of sorted.entries()) {
    if (atMs > span.toMs + answerLagMs) break;
    const mayBeLater = index > 0 && clock !== span.clock && atMs > span.fromMs - skewMs;
    if (atMs > span.fromMs || mayBeLater) states.add(isThere);
    else before = isThere;
  }
  if (states.add(before).size > 1 || before === undefined) return 'maybe';
  return before ? 'yes' : 'no';
}

/** The time from which every span gets the same answer from `presenceDuring`. */
export function steadyFromMs(changes: readonly PresenceChange[]): number {
  const sorted = inOrder(changes);
  const turn = sorted.findLastIndex(({ isThere }, index) => sorted[index - 1]?.isThere !== isThere);
  return (sorted[turn]?.atMs ?? -Infinity) + (turn > 0 ? skewMs : 0);
}
