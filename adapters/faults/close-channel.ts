import type { Fault } from './fault.js';

/** Each AMQP channel is closed with an error, and the connection lives on. The client may open new ones. */
export const closeChannel: Fault = {
  needs: 'proxy',
  once: (connection, { id }) => connection.breakChannels(id),
};
