import { plain } from '../../../base/text.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/** Finds each hop at which `lifecycle.key` does not identify the events, so that none can be followed past it. */
export const keyGaps: Check = ({ judge, context }) => {
  const key =
    context.rules.key === null
      ? 'The run has no lifecycle.key, so it'
      : `The key ${plain(context.rules.key)}`;
  return judge.keyGaps.map(({ from, to, field, hasOtherValues }) => ({
    reason:
      `${key} finds ${hasOtherValues ? 'other values than the keys of the events' : 'nothing'} in what ${plain(from)} sends to ${plain(to)}.` +
      (field === undefined ? '' : ` There, ${plain(field)} has those values.`),
    remedies: [remedies.keyOf([from, to], field)],
  }));
};
