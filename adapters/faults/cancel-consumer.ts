import type { Fault } from './fault.js';

/** The broker's notice that a consumer is gone, as when its queue is deleted. The client may subscribe again. */
export const cancelConsumer: Fault = {
  needs: 'proxy',
  once: (connection, { options, fired }) => connection.cancelConsumers(options.queue, fired),
};
