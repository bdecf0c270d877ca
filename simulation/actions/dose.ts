import { draw } from '../../schemas/draw.js';
import type { FaultOrder } from './action.js';

export interface Dose {
  count?: number | undefined;
  percent?: number | undefined;
}

/** With the keys known, a count becomes the threshold that exactly that many of them fall under. */
export function doseOf(
  { count, percent = 100 }: Dose,
  salt: string,
  keys: readonly string[] | undefined,
): Pick<FaultOrder, 'threshold' | 'limit'> {
  if (count === undefined) return { threshold: percent === 0 ? -1 : percent / 100, limit: null };
  const draws = Float64Array.from(keys ?? [], (key) => draw(salt, key)).sort();
  return { threshold: draws[count - 1] ?? 1, limit: count };
}
