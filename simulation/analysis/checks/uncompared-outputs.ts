import { counted } from '../../../base/text.js';
import type { Check } from './check.js';

/** An output that was compared with nothing can't differ, so it proves nothing. */
export const uncomparedOutputs: Check = ({ measured: { outputs, lifecycles } }) => {
  if (!outputs || outputs.compared > 0 || lifecycles.succeeded === 0) return [];
  return [
    {
      reason: `lifecycle.compare found nothing to compare in ${counted(lifecycles.succeeded, 'event')}. It needs the same keys in each run, and a message or a row that is about one event.`,
    },
  ];
};
