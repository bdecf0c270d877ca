export interface PricePair {
  /** The pair's row in the store, counted from 1. */
  n: number;
  x: number;
  y: number;
}

/** Means, and sums of products of deviations from them, over the first n pairs. */
export interface PairMoments {
  n: number;
  meanX: number;
  meanY: number;
  xx: number;
  yy: number;
  xy: number;
}

export const noMoments: PairMoments = { n: 0, meanX: 0, meanY: 0, xx: 0, yy: 0, xy: 0 };

/**
 * Adds one pair, by Welford's method. The textbook formula subtracts two sums of squares, which loses all precision
 * for a price that is large and hardly changes.
 */
export function extend(before: PairMoments, x: number, y: number): PairMoments {
  const n = before.n + 1;
  const dx = x - before.meanX;
  const dy = y - before.meanY;
  const meanX = before.meanX + dx / n;
  const meanY = before.meanY + dy / n;
  return {
    n,
    meanX,
    meanY,
    xx: before.xx + dx * (x - meanX),
    yy: before.yy + dy * (y - meanY),
    xy: before.xy + dx * (y - meanY),
  };
}

/** The moments that the same pairs have with each y multiplied by a rate. */
export function converted(moments: PairMoments, rate: number): PairMoments {
  return { ...moments, meanY: moments.meanY * rate, yy: moments.yy * rate * rate, xy: moments.xy * rate };
}

/** Pearson's r. It is null while either price has never changed, as is the case for the first pair. */
export const correlation = (covariance: number, deviations: number): number | null =>
  deviations === 0 ? null : covariance / deviations;

export const agree = (a: number, b: number): boolean =>
  Math.abs(a - b) <= 1e-9 * Math.max(Math.abs(a), Math.abs(b));
