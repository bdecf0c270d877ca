import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const cancelConsumer = defineAction({
  description: 'Its consumers are cancelled, as by the broker',
  options: { ...targetOptions, queue: { type: 'route', description: 'Only those of this queue' } },
  plan: ({ queue = null, ...target }) => onConnections(target, 'moment', { kind: 'cancelConsumer', queue }),
});
