import { counted, plain } from '../../../base/text.js';
import { doubts } from '../../../ledger/outcome.js';
import type { Check } from './check.js';

/** Two events with the same key cannot be told apart, so the arrival of one could hide the loss of the other. */
export const repeatedKeys: Check = ({ unknowns }) =>
  unknowns
    .filter(({ cause }) => cause === doubts.repeated)
    .map(({ from, count }) => ({
      reason: `${plain(from)} emitted ${counted(count, 'key')} more than once. Each event needs its own key.`,
    }));
