import { plain } from '../../../base/text.js';
import type { Check } from './check.js';

/** If a queue's last consumer did not come back after a node's failure, then the next event would have been stranded there. */
export const unreadQueues: Check = ({ absentConsumers, measured }) =>
  absentConsumers
    .filter(({ after, hasBacklog }) => after === 0 && !hasBacklog)
    .map(({ queue }) => ({
      reason: `The queue ${plain(queue)} had a consumer before the node failed, and has none at the end.`,
      remedies: [
        {
          purpose: 'Keep events coming until after the fault',
          under: 'workload',
          line: `count: ${3 * measured.lifecycles.emitted}`,
        },
      ],
    }));
