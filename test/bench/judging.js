import { bothRuns, usageOf } from './runs.js';
import { spread } from './turns.js';

const judgedAgain = ({ cwd, count }) => usageOf(['report', 'out'], cwd, count);

/** `eventsim report` on the recordings of the part `runs`. */
export default async function judging() {
  const runs = await bothRuns();
  const [small, large] = [await judgedAgain(runs[0]), await judgedAgain(runs[1])];
  return {
    judgingCostAtTenTimes: spread([large.usEach / small.usEach]),
    judgingMillionUsEach: spread([large.usEach]),
    judgingMillionPeakMb: spread([large.peakMb]),
  };
}
