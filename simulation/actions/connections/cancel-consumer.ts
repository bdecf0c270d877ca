import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const cancelConsumer = defineAction({
  description: 'Cancels its consumers, as the broker does when a queue is deleted',
  options: { ...targetOptions, queue: { type: 'route', description: 'Only the consumers of this queue' } },
  plan: ({ queue = null, ...target }) => onConnections(target, 'moment', { kind: 'cancelConsumer', queue }),
});
