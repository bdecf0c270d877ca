/** Of a run of numbers. Two runs merge with no subtraction, so a huge value leaves no error behind when it goes. */
export interface Moments {
  count: number;
  sum: number;
  mean: number;
  /** The sum of squared deviations. */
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

/** By Welford's method. */
export function addToMoments(moments: Moments, value: number): Moments {
  const deviation = value - moments.mean;
  moments.sum += value;
  moments.mean += deviation / ++moments.count;
  moments.spread += deviation * (value - moments.mean);
  if (value < moments.min) moments.min = value;
  if (value > moments.max) moments.max = value;
  return moments;
}

/** By the formula of Chan, Golub and LeVeque. */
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

/** A queue of numbers as two stacks: each entry of `older` has the moments of itself and of those below it. */
export interface MomentQueue {
  older: Moments[];
  newer: number[];
  ofNewer: Moments;
}

export function dequeue(queue: MomentQueue): void {
  if (queue.older.length === 0) {
    for (const value of queue.newer.toReversed())
      queue.older.push(addToMoments({ ...(queue.older.at(-1) ?? emptyMoments()) }, value));
    queue.newer = [];
    queue.ofNewer = emptyMoments();
  }
  queue.older.pop();
}
