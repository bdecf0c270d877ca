import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The client gets a basic.cancel for each consumer, as it would if the queue were deleted. It may subscribe again. */
export const cancelConsumerFault = ({ queue }: FaultOf<'cancelConsumer'>): FaultBehavior => ({
  needs: 'proxy',
  once: (connection, _faultId, onFired) => connection.cancelConsumers?.(queue, onFired),
});
