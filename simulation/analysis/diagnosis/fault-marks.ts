import { Flag, type Observation, observation } from '../../../schemas/observation.js';
import { trafficComponent } from '../../../schemas/routing.js';

const marks = Flag.withheld | Flag.tampered | Flag.atStep | Flag.aftereffect;

/** An observation as it would have been had nature done what a fault did. One that would not have been made only keeps its number. */
export function withoutFaultMarks(row: Observation): Observation {
  const isUnmarked = row.kind === 'severed' || !(row.flags & marks);
  if (row.fault === '' && isUnmarked && row.peer !== trafficComponent) return row;
  const isOurDoing = row.kind === 'faulted' || (row.flags & Flag.withheld && row.queue !== '');
  if (isOurDoing) return observation({ kind: 'faulted', subject: row.subject, timeMs: row.timeMs });
  return {
    ...row,
    fault: '',
    flags: row.flags & ~marks,
    peer: row.peer === trafficComponent ? '' : row.peer,
  };
}
