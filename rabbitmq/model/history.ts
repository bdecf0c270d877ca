/**
 * A binding, a queue or an exchange was created or removed. `clock` names the incarnation (one start of one
 * process) that saw it happen, and by whose clock `atMs` is given.
 */
export interface PresenceChange {
  atMs: number;
  isThere: boolean;
  clock: string;
}

/** The interval within which a message was routed. `clock` names the incarnation whose clock gave these times. */
export interface TimeSpan {
  fromMs: number;
  toMs: number;
  clock: string;
}

/** A span that lies after every change. Use it to ask about the topology as it is now. */
export const afterAllChanges: TimeSpan = { fromMs: Infinity, toMs: Infinity, clock: '' };

export type Presence = 'yes' | 'maybe' | 'no';

/**
 * An adapter observes a change when the broker's answer arrives. The change may have taken effect up to this much
 * earlier.
 */
const answerLagMs = 250;
/**
 * Smaller differences between two clocks are not corrected, so times from different clocks may be off by this much.
 */
const skewMs = 50;
const maxChanges = 64;

const inOrder = (changes: readonly PresenceChange[]): PresenceChange[] =>
  changes.toSorted((a, b) => a.atMs - b.atMs || Number(a.isThere) - Number(b.isThere));

/**
 * Returns the history with one more change. If it is full, a redundant change is dropped, such as a second bind in
 * a row. If none is redundant, the oldest is dropped.
 */
export function withChange(
  changes: readonly PresenceChange[] = [],
  change: PresenceChange,
): PresenceChange[] {
  const all = inOrder([...changes, change]);
  if (all.length <= maxChanges) return all;
  const repeat = all.findIndex(({ isThere }, index) => all[index - 1]?.isThere === isThere);
  return all.toSpliced(Math.max(repeat, 0), 1);
}

/**
 * Whether something with this history existed throughout the span. The answer is `maybe` if it changed during the
 * span or too close to it to tell, or if the span lies before its first known change. In that last case, `isNew`
 * says that it can't have existed before, which makes the answer `no`.
 */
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

/** The time after the last real change, from which `presenceDuring` gives the same answer for every span. */
export function steadyFromMs(changes: readonly PresenceChange[]): number {
  const sorted = inOrder(changes);
  const turn = sorted.findLastIndex(({ isThere }, index) => sorted[index - 1]?.isThere !== isThere);
  return (sorted[turn]?.atMs ?? -Infinity) + (turn > 0 ? skewMs : 0);
}
