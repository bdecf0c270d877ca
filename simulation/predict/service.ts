/** From a delivery until the work on it was over. */
export type BusyInterval = readonly [fromMs: number, toMs: number];

export interface ServiceMoments {
  mean: number;
  /** The variance over the square of the mean: 0 if all are equal, and 1 if they are exponential. */
  variability: number;
}

export function momentsOf(values: readonly number[]): ServiceMoments {
  const mean = values.reduce((a, b) => a + b, 0) / Math.max(1, values.length);
  const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / Math.max(1, values.length);
  return { mean, variability: mean > 0 ? variance / mean ** 2 : 0 };
}

/** How long each would have been worked on by an instance that takes so many at once, and whether it had to wait for its turn. */
function worked(
  instances: readonly (readonly BusyInterval[])[],
  concurrency: number,
): { ms: number; waited: boolean }[] {
  return instances.flatMap((spans) => {
    const byEnd = spans.toSorted((a, b) => a[1] - b[1]);
    return byEnd.map(([fromMs, toMs], index) => {
      const freeMs = byEnd[index - concurrency]?.[1] ?? -Infinity;
      return { ms: toMs - Math.max(fromMs, freeMs), waited: freeMs > fromMs };
    });
  });
}

/** The time that the work itself takes, without the wait behind other deliveries in the same instance. */
export const serviceOf = (
  instances: readonly (readonly BusyInterval[])[],
  concurrency: number,
): ServiceMoments => momentsOf(worked(instances, concurrency).map(({ ms }) => ms));

const leastSamples = 5;
const mostTried = 256;
/** Work that follows other work saves the hand-over, and may rightly be this much quicker. */
const slack = { ms: 1.5, share: 0.05, standardErrors: 3 };

/** If so, it did not really wait its turn, and was done side by side with other work. */
function isImplausiblyQuick(late: readonly number[], prompt: readonly number[]): boolean {
  const usual = momentsOf(prompt);
  const errorMs = usual.mean * Math.sqrt(usual.variability * (1 / late.length + 1 / prompt.length));
  return (
    usual.mean - momentsOf(late).mean > slack.ms + slack.share * usual.mean + slack.standardErrors * errorMs
  );
}

/**
 * The fewest deliveries that an instance must be working on at once to explain the spans. It `isProven` to be no more if
 * deliveries were seen to wait their turn.
 */
export function concurrencyOf(instances: readonly (readonly BusyInterval[])[]): {
  least: number;
  isProven: boolean;
} {
  for (let least = 1; least < mostTried; least++) {
    const all = worked(instances, least);
    const [late, prompt] = [true, false].map((waited) =>
      all.filter((each) => each.waited === waited).map(({ ms }) => ms),
    ) as [number[], number[]];
    if (late.length < leastSamples) return { least, isProven: false };
    if (!isImplausiblyQuick(late, prompt)) return { least, isProven: true };
  }
  return { least: mostTried, isProven: false };
}
