import type { Reply } from '../../../schemas/generated.js';
import { staleRefusal } from '../../../schemas/routing.js';
import type { FaultRecord, RecordedState } from '../../recording/manifest.js';
import { leaseMs } from '../../testbed/monitor/monitor.js';

/** For the commands that an outage held up to reach the adapters, and for the answers to come back. */
const catchUpMs = 10_000;

/** The fault must be old enough to have a stale command, and have begun before the end of an outage that is barely over. */
const isFromOutage = ({ windows }: FaultRecord, outages: RecordedState['outages'], nowMs: number): boolean =>
  outages.some(({ toMs }) => {
    const backMs = toMs ?? nowMs;
    return (
      nowMs - backMs <= catchUpMs && windows.some(({ fromMs }) => fromMs <= Math.min(backMs, nowMs - leaseMs))
    );
  });

/** Keeps each instance's latest answer to a fault: a process that was paused finds stale renewals ahead of the live one. */
export function noteAnswer(
  record: FaultRecord,
  { instance, refusal }: Reply,
  outages: RecordedState['outages'],
  nowMs: number,
): void {
  // It says nothing of the adapter, so an earlier refusal stands.
  if (refusal?.startsWith(staleRefusal) && isFromOutage(record, outages, nowMs)) return;
  record.refusals = record.refusals.filter((text) => !text.startsWith(`${instance}: `));
  if (refusal !== null) record.refusals.push(`${instance}: ${refusal}`);
}
