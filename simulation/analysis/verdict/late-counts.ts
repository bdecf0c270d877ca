import { Incarnation } from '../../../ledger/fold/incarnation.js';
import type { Readings, Sample } from '../../../constraints/variables.js';
import { unpackBatch } from '../../../schemas/batch.js';
import { addCounts, countRow, noCounts } from '../../../reporting/counts.js';
import type { Counts } from '../../../schemas/generated.js';
import type { Death } from '../../recording/manifest.js';
import { readBatches } from '../../recording/recording.js';
import { readSamples } from '../../recording/samples-file.js';

/** The index of the first of these ascending times that is not before `timeMs`. */
function firstFrom(times: readonly number[], timeMs: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((times[middle] ?? Infinity) < timeMs) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Returns a function that adds to a sample the messages that had been sent or received by its time, but not yet
 * reported.
 *
 * A sample holds only the observations that had arrived when it was taken, and each process sends its batches at its
 * own pace. Without this correction, a consumer could seem to have received more than its producer had sent.
 */
export async function lateCounts(
  folder: string,
  deaths: readonly Death[],
): Promise<(sample: Sample) => Sample> {
  const times: number[] = [];
  await readSamples(folder, ({ timeMs }) => times.push(timeMs));
  const clocks = new Map<string, Incarnation>();
  // The recording is read twice, because the offset of a process's clock is known only after all of its batches. This
  // holds, for each batch, the ranges of observation numbers that are not repeats.
  const fresh: [from: number, to: number][][] = [];
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    const clock = clocks.get(batch.incarnation) ?? new Incarnation(batch.incarnation);
    clocks.set(batch.incarnation, clock);
    fresh.push(clock.take(batch, arrivedAtMs, batch.kind.length));
  });

  const diedAtMs = new Map(deaths.flatMap(({ incarnations, atMs }) => incarnations.map((id) => [id, atMs])));
  const late = new Map<number, Map<string, Counts>>();
  let batches = 0;
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    const rows = unpackBatch(batch);
    const [clock, endMs] = [clocks.get(batch.incarnation), diedAtMs.get(batch.incarnation) ?? Infinity];
    const missedBy = (timeMs: number): number[] =>
      times.slice(firstFrom(times, clock?.corrected(timeMs) ?? timeMs), firstFrom(times, arrivedAtMs));
    // A row counts no earlier than the rows before it in its batch, whatever its timestamp says.
    let latestMs = -Infinity;
    for (const [from, to] of fresh[batches++] ?? []) {
      for (const row of rows.slice(from - batch.first, to - batch.first)) {
        latestMs = Math.max(latestMs, row.timeMs);
        const one = noCounts();
        countRow(one, row);
        for (const timeMs of missedBy(latestMs)) {
          const missed = late.get(timeMs) ?? new Map<string, Counts>();
          const counts = missed.get(row.component) ?? noCounts();
          late.set(timeMs, missed.set(row.component, counts));
          addCounts(counts, one, timeMs < endMs);
        }
      }
    }
  });

  return (sample) => {
    const whole = { ...sample, components: { ...sample.components } };
    for (const [name, counts] of late.get(sample.timeMs) ?? []) {
      const readings = Object.hasOwn(sample.components, name) ? sample.components[name] : undefined;
      if (!readings) continue;
      const both: Readings[] = [whole, (whole.components[name] = { ...readings })];
      for (const total of both) addCounts(total, counts, readings.instances > 0);
    }
    return whole;
  };
}
