import { isSeq, parseDocument } from 'yaml';
import { nowMs } from '../../base/clock.js';
import type { ScheduledEntry } from '../run/injection/injector.js';
import type { Live } from './live.js';

export interface ManualFault {
  /** The entry as it would stand in a scenario. */
  stated: Record<string, unknown>;
  scheduled: ScheduledEntry;
  atMs: number;
}

/** When each entry was healed by hand while it still had something to do. */
export type Healings = ReadonlyMap<ScheduledEntry, number>;

/** A saved scenario has this much traffic before its first fault and after its last. */
const marginMs = 2000;

const duration = (ms: number): string => `${Math.max(1, Math.round(ms / 100)) / 10}s`;

/** Gives the entry that repeats a fault as it was applied, without its `at`, and the time at which that ends. */
function replayOf(
  { stated, scheduled, atMs }: ManualFault,
  healedAtMs: number | undefined,
  { faults }: Live,
): { entry: Record<string, unknown>; endMs: number } {
  const { entry, records } = scheduled;
  const lastEndMs = Math.max(atMs, ...records.map((record) => faults.endOf(record) ?? 0));
  const endMs = healedAtMs ?? nowMs();
  const isMoment = 'fault' in entry && entry.fault.timing === 'moment';
  if (entry.everyMs !== undefined) {
    const repeated = { ...stated, times: Math.max(1, ...records.map(({ windows }) => windows.length)) };
    // An entry's own `for` is that of each repetition, so only a group around it can end the last one.
    return { entry: isMoment ? repeated : { together: [repeated], for: duration(endMs - atMs) }, endMs };
  }
  if (healedAtMs === undefined && entry.forMs !== undefined)
    return { entry: stated, endMs: atMs + entry.forMs };
  const hasEndedItself = healedAtMs === undefined && ['over', 'used up'].includes(faults.stateOf(scheduled));
  if (isMoment || hasEndedItself) return { entry: stated, endMs: lastEndMs };
  return { entry: { ...stated, for: duration(endMs - atMs) }, endMs };
}

/** The text of the live system's scenario, with the faults added at the times when they were injected and healed. */
export function savedScenario(live: Live, faults: readonly ManualFault[], healings: Healings): string {
  const { mode, testbed, injector } = live.activeRun;
  const { scenario, monitor } = testbed;
  const document = parseDocument(scenario.source, { merge: true });
  const firstMs = (faults[0]?.atMs ?? 0) - marginMs;
  const stated: unknown = document.get('faults');
  // An entry that was healed before it started did nothing. In an endless system, one that was long over is left out too.
  const own = (isSeq(stated) ? stated.items : stated ? [stated] : []).flatMap((item, index) => {
    const scheduled = injector.scheduled[index];
    const healedAtMs = scheduled && healings.get(scheduled);
    if (healedAtMs === undefined) return [item];
    const hasStarted = scheduled?.records.some(({ windows }) => windows.length > 0);
    if (!hasStarted || (mode !== 'run' && healedAtMs <= firstMs)) return [];
    return [{ together: [item], for: duration(healedAtMs - live.startMs) }];
  });
  // The scenario's own faults count their time from the start, so beside them the added ones must too.
  const startMs = mode === 'run' || own.length > 0 ? live.startMs : firstMs;
  const replays = faults.map((fault) => ({
    ...fault,
    ...replayOf(fault, healings.get(fault.scheduled), live),
  }));
  const added = replays.map(({ entry, atMs }) => ({ ...entry, at: duration(atMs - startMs) }));
  document.set('faults', document.createNode([...own, ...added]));

  const spanMs = Math.max(...replays.map(({ endMs }) => endMs)) - startMs + marginMs;
  const { workload } = scenario;
  if (mode !== 'run' && !workload) document.set('duration', duration(spanMs));
  if (mode !== 'run' && workload && workload.file === undefined)
    document.setIn(['workload', 'count'], Math.ceil((spanMs * workload.rate) / 1000));
  if (mode === 'listening') {
    const { receivers, senders } = monitor.ledger.flow;
    const leaves = [...receivers].filter((name) => !senders.has(name)).sort();
    document.setIn(
      ['lifecycle', 'endsAt'],
      document.createNode(leaves.length > 1 ? [{ anyOf: leaves }] : leaves),
    );
  }
  return document.toString({ lineWidth: 0 });
}
