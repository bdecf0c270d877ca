import type { Reply } from '../../../schemas/generated.js';
import { staleRefusal } from '../../../schemas/routing.js';
import type { FaultRecord, RecordedState } from '../../recording/manifest.js';
import { leaseMs } from '../../testbed/monitor/command-sender.js';

/** After an outage, how long the commands that it held up may take to reach the adapters and be answered. */
const catchUpMs = 10_000;

/** Whether a recent outage explains a stale command. The fault must have begun before the outage ended, and over a lease ago. */
const isFromOutage = ({ windows }: FaultRecord, outages: RecordedState['outages'], nowMs: number): boolean =>
  outages.some(({ toMs }) => {
    const backMs = toMs ?? nowMs;
    return (
      nowMs - backMs <= catchUpMs && windows.some(({ fromMs }) => fromMs <= Math.min(backMs, nowMs - leaseMs))
    );
  });

/**
 * Keeps each instance's latest answer to a fault's command. Only the latest counts, because a process that was paused
 * first refuses the renewals that went stale in its queue, and then accepts the current one.
 */
export function noteAnswer(
  record: FaultRecord,
  { instance, refusal }: Reply,
  outages: RecordedState['outages'],
  nowMs: number,
): void {
  // Our own outage made this command stale. That tells nothing about the adapter, so its earlier answer stands.
  if (refusal?.startsWith(staleRefusal) && isFromOutage(record, outages, nowMs)) return;
  record.refusals = record.refusals.filter((text) => !text.startsWith(`${instance}: `));
  if (refusal !== null) record.refusals.push(`${instance}: ${refusal}`);
}
