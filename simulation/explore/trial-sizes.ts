import type { RunnableScenario } from '../actions/load-scenario.js';
import { namesWhere } from '../scenario/system-section.js';
import type { ComponentProfile } from './system-profile.js';
import type { Trials, TrialSizes } from './trials.js';

const trialWorkload = { seconds: 1, minEvents: 10, eventsPerPath: 3 };

/** How many of the workload's events it takes to send so many down each path through the system. */
function eventsToReach(events: Trials['keys'], profiles: readonly ComponentProfile[], times: number): number {
  const needs = profiles
    .flatMap(({ keys, inputs }) => [...keys.values(), ...inputs.values()])
    .map((path) => {
      const numbers = events.flatMap((keys, index) => (keys.some((key) => path.has(key)) ? [index + 1] : []));
      return numbers.slice(0, times).at(-1) ?? 0;
    });
  return Math.max(0, ...needs);
}

/** How many events a trial of one fault sends: one second's worth, or more if that is needed to take each path a few times. */
function countFor(
  { workload }: RunnableScenario,
  events: Trials['keys'],
  profiles: readonly ComponentProfile[],
): number | undefined {
  if (!workload) return undefined;
  const { seconds, minEvents, eventsPerPath } = trialWorkload;
  return Math.min(
    events.length,
    Math.max(minEvents, Math.ceil(workload.rate * seconds), eventsToReach(events, profiles, eventsPerPath)),
  );
}

export async function trialSizesOf(
  scenario: RunnableScenario,
  trials: Trials,
  profiles: readonly ComponentProfile[],
): Promise<TrialSizes> {
  const { keys } = trials;
  const count = countFor(scenario, keys, profiles);
  if (count === undefined) return { count, waveSize: undefined };
  if (!(await trials.canShortenTo(count))) return { count: keys.length, waveSize: undefined };
  const hasJobs = namesWhere(scenario.system, ({ job }) => job).length > 0;
  return { count, waveSize: hasJobs ? undefined : Math.max(1, eventsToReach(keys, profiles, 1)) };
}
