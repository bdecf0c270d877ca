import { setMaxListeners } from 'node:events';
import { nowMs, sleep } from '../../../base/clock.js';
import type { Action } from '../../actions/core/action.js';
import type { FaultEntry } from '../../scenario/faults-section.js';

/** What a schedule needs in order to act. The schedule itself knows only times. */
export interface FaultControl {
  /** Resolves once the fault is in force or, if it strikes once, has struck. It is healed when `ending` is aborted. */
  start(entry: FaultEntry<Action>, ending: AbortSignal): Promise<{ healed: Promise<void> }>;
  /** Resolves when the entry's `when` holds, or the signal is aborted. */
  whenDue(entry: FaultEntry<Action>, signal: AbortSignal): Promise<void>;
  /** For a fault that is aimed at a step, resolves when an event has got there, or the signal is aborted. */
  whenAtStep(entry: FaultEntry<Action>, signal: AbortSignal): Promise<void>;
  /** No entry is repeated once this is aborted. */
  trafficEnd: AbortSignal;
}

/** Waits, and returns early without an error if the signal is aborted. */
const pause = (ms: number, signal: AbortSignal): Promise<void> => sleep(ms, signal).catch(() => {});

/**
 * Starts and ends an entry of `faults` as its `at`, `when`, `for`, `every` and `times` say. Resolves when its last
 * repetition has had its time. A fault with no `for` stays on after that, until `scope` is aborted.
 */
export async function runSchedule(
  entry: FaultEntry<Action>,
  scope: AbortSignal,
  control: FaultControl,
): Promise<void> {
  const { atMs, everyMs, times = everyMs === undefined ? 1 : Infinity } = entry;
  if (atMs > 0) await pause(atMs, scope);
  if (entry.when !== undefined) await control.whenDue(entry, scope);
  const repeating = AbortSignal.any([scope, control.trafficEnd]);
  for (let repetition = 1; !scope.aborted; repetition++) {
    const startMs = nowMs();
    const end = await runOnce(entry, scope, control);
    if (repetition >= times) return;
    await pause(startMs + (everyMs ?? 0) - nowMs(), repeating);
    if (repeating.aborted) return;
    await end();
  }
}

/** Runs one repetition, and returns a function that heals whatever of it is still on. */
async function runOnce(
  entry: FaultEntry<Action>,
  scope: AbortSignal,
  control: FaultControl,
): Promise<() => Promise<void>> {
  const own = new AbortController();
  const ending = AbortSignal.any([scope, own.signal]);
  setMaxListeners(0, ending);
  const healings: Promise<void>[] = [];
  const inner: FaultControl = {
    ...control,
    async start(leaf, signal) {
      const started = await control.start(leaf, signal);
      healings.push(started.healed);
      return started;
    },
  };
  const end = async (): Promise<void> => {
    own.abort();
    await Promise.all(healings);
  };
  if ('fault' in entry && entry.fault.trigger) await control.whenAtStep(entry, ending);
  const timeUp = entry.forMs === undefined ? undefined : pause(entry.forMs, ending).then(() => own.abort());

  if ('fault' in entry) await inner.start(entry, ending);
  else if (entry.inTurn) for (const part of entry.entries) await runSchedule(part, ending, inner);
  else await Promise.all(entry.entries.map((part) => runSchedule(part, ending, inner)));
  if (timeUp) await timeUp.then(end);
  return end;
}
