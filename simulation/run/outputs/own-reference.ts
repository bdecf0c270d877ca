import { wallMs } from '../../../base/clock.js';
import type { Comparison } from '../../recording/manifest.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { EventStore } from '../../workload/event-store.js';
import { CleanRuns } from './clean-runs.js';
import type { Outputs } from './outputs.js';

/** Runs the scenario without faults, and gives the outputs to `take`. `title` is for the progress line. */
export type RunClean = (
  title: string,
  order: 'forward' | 'reversed',
  take: (outputs: Outputs) => undefined,
) => Promise<void>;

/** The date here and in UTC. A program may use either. */
function today(): string {
  const now = new Date(wallMs());
  return `${now.getDate()} ${now.getUTCDate()}`;
}

/**
 * Makes the runs without faults that a single run needs, and returns what compares its outputs with theirs. If midnight may
 * have come between them, that makes one more, to see which fields have changed by themselves.
 */
export async function ownReference(
  { lifecycle, workload }: Pick<Scenario, 'lifecycle' | 'workload'>,
  events: Pick<EventStore, 'slice'>,
  runClean: RunClean,
  dayNow = today,
): Promise<(outputs: Outputs) => Promise<Comparison>> {
  const [clean, firstDay, total] = [new CleanRuns(lifecycle, events), dayNow(), workload ? 3 : 2];
  for (const number of [1, 2])
    await runClean(`Run ${number} of ${total} without faults`, 'forward', (outputs) => clean.add(outputs));
  if (workload)
    await runClean('Run 3 of 3 without faults', 'reversed', (outputs) => clean.addReversed(outputs));
  return async (outputs) => {
    const comparison = clean.compare(outputs);
    // A fault may leave wrong state behind for a later run to find, so that run is made only when there is cause.
    const mayHaveDrifted =
      comparison.different.length > 0 && (dayNow() !== firstDay || clean.differsInADate(outputs));
    if (!mayHaveDrifted) return comparison;
    await runClean('The date may have changed. One more run without faults', 'forward', (later) =>
      clean.addLater(later),
    );
    return clean.compare(outputs);
  };
}
