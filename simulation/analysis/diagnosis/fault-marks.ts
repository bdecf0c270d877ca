import { Flag, type Observation, observation } from '../../../schemas/observation.js';
import { trafficComponent } from '../../../schemas/routing.js';

const marks = Flag.withheld | Flag.tampered | Flag.atStep | Flag.aftereffect;

/**
 * Gives an observation as it would look if the same thing had happened by accident, with nothing to show that a fault
 * was injected. Some observations would then not exist at all, such as that of a delivery which a fault withheld. Those
 * become empty placeholders, because a gap in the numbering would count as a missing observation.
 */
export function withoutFaultMarks(row: Observation): Observation {
  const isUnmarked = row.kind === 'severed' || !(row.flags & marks);
  if (row.fault === '' && isUnmarked && row.peer !== trafficComponent) return row;
  const existsOnlyByFault =
    row.kind === 'faulted' || row.kind === 'callHit' || (row.flags & Flag.withheld && row.queue !== '');
  if (existsOnlyByFault) return observation({ kind: 'faulted', subject: row.subject, timeMs: row.timeMs });
  return {
    ...row,
    fault: '',
    flags: row.flags & ~marks,
    peer: row.peer === trafficComponent ? '' : row.peer,
  };
}
