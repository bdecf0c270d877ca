import type { FaultBehavior } from './behavior.js';

/** Each AMQP channel is closed with an error, and the connection stays open. The client may open new channels. */
export const closeChannelFault = (): FaultBehavior => ({
  needs: 'proxy',
  once: (connection, faultId) => connection.breakChannels?.(faultId),
});
