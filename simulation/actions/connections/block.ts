import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const block = defineAction({
  description: 'Blocks each connection that publishes, as a memory alarm does',
  options: targetOptions,
  plan: (target) => onConnections(target, 'state', { kind: 'block' }),
});
