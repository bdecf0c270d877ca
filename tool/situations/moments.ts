/**
 * Summary statistics of some numbers. Two summaries can be merged, so a sliding window never has to subtract a
 * value that leaves. Subtracting a huge value would leave a rounding error behind for good.
 */
export interface Moments {
  count: number;
  sum: number;
  mean: number;
  /** The sum of the squared deviations from the mean. */
  spread: number;
  min: number;
  max: number;
}

export const emptyMoments = (): Moments => ({
  count: 0,
  sum: 0,
  mean: 0,
  spread: 0,
  min: Infinity,
  max: -Infinity,
});

/** Adds one value to a summary, in place, by Welford's method. */
export function addToMoments(moments: Moments, value: number): Moments {
  const deviation = value - moments.mean;
  moments.sum += value;
  moments.mean += deviation / ++moments.count;
  moments.spread += deviation * (value - moments.mean);
  if (value < moments.min) moments.min = value;
  if (value > moments.max) moments.max = value;
  return moments;
}

/** The summary of the numbers of both `a` and `b`, by the formula of Chan, Golub and LeVeque. */
export function merged(a: Moments, b: Moments): Moments {
  if (a.count === 0 || b.count === 0) return a.count === 0 ? b : a;
  const [count, gap] = [a.count + b.count, b.mean - a.mean];
  return {
    count,
    sum: a.sum + b.sum,
    mean: a.mean + (gap * b.count) / count,
    spread: a.spread + b.spread + (gap * gap * a.count * b.count) / count,
    min: Math.min(a.min, b.min),
    max: Math.max(a.max, b.max),
  };
}

/**
 * The numbers in a sliding window, as a queue made of two stacks. New numbers go onto `newer`. The oldest number is
 * on top of `older`, where each entry summarises its own number and all below it. So the window's summary is the
 * top of `older` merged with `ofNewer`.
 */
export interface MomentQueue {
  older: Moments[];
  newer: number[];
  ofNewer: Moments;
}

/** Removes the oldest number. When `older` is empty, it is first refilled from `newer`. */
export function dequeue(queue: MomentQueue): void {
  if (queue.older.length === 0) {
    for (const value of queue.newer.toReversed())
      queue.older.push(addToMoments({ ...(queue.older.at(-1) ?? emptyMoments()) }, value));
    queue.newer = [];
    queue.ofNewer = emptyMoments();
  }
  queue.older.pop();
}
