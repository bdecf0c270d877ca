import { draw } from '../../../base/draw.js';
import { NumberList } from '../../../base/number-list.js';
import { OptionError } from '../../scenario/fault-plan.js';
import type { FaultSelection } from './ports.js';

/** How many of the events that a fault selects it hits. At most one of the three is given. */
export interface Dose {
  count?: number | undefined;
  percent?: number | undefined;
  everyNth?: number | undefined;
}

export const doseOptions = {
  count: { type: 'integer', min: 0, description: 'Hit this many events' },
  percent: { type: 'number', min: 0, max: 100, description: 'Hit this percentage of the events' },
  everyNth: { type: 'integer', min: 1, description: 'Hit every Nth event' },
} as const;

export function checkDose({ count, percent, everyNth }: Dose): void {
  const given = Object.entries({ count, percent, everyNth }).flatMap(([name, value]) =>
    value === undefined ? [] : [name],
  );
  if (given.length > 1) throw new OptionError(`Give ${given[0]} or ${given[1]}, not both.`);
}

/**
 * Adapters hash each key to a number from 0 to 1, and hit the key if that is at most the threshold. If all keys are known,
 * a count becomes the threshold that exactly that many fall under, so that the order of arrival doesn't matter.
 */
export function doseOf(
  { count, percent = 100, everyNth }: Dose,
  salt: string,
  keys: Iterable<string> | undefined,
): Pick<FaultSelection, 'threshold' | 'limit' | 'everyNth'> {
  if (everyNth !== undefined) return { everyNth };
  if (count === undefined) return { threshold: percent === 0 ? -1 : percent / 100, limit: null };
  const draws = new NumberList();
  for (const key of keys ?? []) draws.push(draw(salt, key));
  return { threshold: draws.values.sort()[count - 1] ?? 1, limit: count };
}
