/** The time from a delivery until the work on it was over. */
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

/**
 * Supposes that an instance works on `concurrency` deliveries at once. Gives how long the work on each delivery then
 * took, and whether the delivery had to wait for its turn.
 */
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

const minSamples = 5;
const maxConcurrency = 256;
/**
 * Work that directly follows other work has no time to lose on waking up, so it may be this much quicker without
 * raising suspicion.
 */
const slack = { ms: 1.5, share: 0.05, standardErrors: 3 };

/**
 * Whether the deliveries that supposedly waited their turn (`late`) took much less work than the others (`prompt`). If
 * so, they did not really wait, and the supposed concurrency is too low.
 */
function isImplausiblyQuick(late: readonly number[], prompt: readonly number[]): boolean {
  const usual = momentsOf(prompt);
  const errorMs = usual.mean * Math.sqrt(usual.variability * (1 / late.length + 1 / prompt.length));
  return (
    usual.mean - momentsOf(late).mean > slack.ms + slack.share * usual.mean + slack.standardErrors * errorMs
  );
}

/**
 * Finds the lowest concurrency that explains the recorded spans. `isProven` says that deliveries were seen to wait for
 * their turn, so that the real concurrency cannot be higher.
 */
export function concurrencyOf(instances: readonly (readonly BusyInterval[])[]): {
  least: number;
  isProven: boolean;
} {
  for (let least = 1; least < maxConcurrency; least++) {
    const all = worked(instances, least);
    const [late, prompt] = [true, false].map((waited) =>
      all.filter((each) => each.waited === waited).map(({ ms }) => ms),
    ) as [number[], number[]];
    if (late.length < minSamples) return { least, isProven: false };
    if (!isImplausiblyQuick(late, prompt)) return { least, isProven: true };
  }
  return { least: maxConcurrency, isProven: false };
}
