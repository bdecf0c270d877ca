import { setMaxListeners } from 'node:events';
import { nowMs, sleep } from '../../../base/clock.js';
import type { FaultEntry } from '../../scenario/faults-section.js';

export interface Conductor {
  /** Resolves once the fault is in force or, if it strikes once, has struck. It is healed when `ending` is aborted. */
  start(entry: FaultEntry, ending: AbortSignal): Promise<{ healed: Promise<void> }>;
  /** Resolves when the entry's `when` holds, or the signal is aborted. */
  whenDue(entry: FaultEntry, signal: AbortSignal): Promise<void>;
  /** Nothing is repeated after this. */
  trafficEnd: AbortSignal;
}

const rest = (ms: number, signal: AbortSignal): Promise<void> => sleep(ms, signal).catch(() => {});

/** Plays an entry of `faults`. Resolves when its last round has had its time; what has no `for` lasts until `scope` is aborted. */
export async function play(entry: FaultEntry, scope: AbortSignal, conductor: Conductor): Promise<void> {
  const { atMs, everyMs, times = everyMs === undefined ? 1 : Infinity } = entry;
  if (atMs > 0) await rest(atMs, scope);
  if (entry.when !== undefined) await conductor.whenDue(entry, scope);
  const repeating = AbortSignal.any([scope, conductor.trafficEnd]);
  for (let round = 1; !scope.aborted; round++) {
    const startMs = nowMs();
    const end = await playOnce(entry, scope, conductor);
    if (round >= times) return;
    await rest(startMs + (everyMs ?? 0) - nowMs(), repeating);
    if (repeating.aborted) return;
    await end();
  }
}

/** Returns how to end the round. */
async function playOnce(
  entry: FaultEntry,
  scope: AbortSignal,
  conductor: Conductor,
): Promise<() => Promise<void>> {
  const own = new AbortController();
  const ending = AbortSignal.any([scope, own.signal]);
  setMaxListeners(0, ending);
  const healings: Promise<void>[] = [];
  const inner: Conductor = {
    ...conductor,
    async start(leaf, signal) {
      const started = await conductor.start(leaf, signal);
      healings.push(started.healed);
      return started;
    },
  };
  const end = async (): Promise<void> => {
    own.abort();
    await Promise.all(healings);
  };
  const timeUp = entry.forMs === undefined ? undefined : rest(entry.forMs, ending).then(() => own.abort());

  if ('fault' in entry) await inner.start(entry, ending);
  else if (entry.inTurn) for (const part of entry.entries) await play(part, ending, inner);
  else await Promise.all(entry.entries.map((part) => play(part, ending, inner)));
  if (timeUp) await timeUp.then(end);
  return end;
}
