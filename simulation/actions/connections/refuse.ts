import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const refuse = defineAction({
  description: 'Resets each new connection that it opens',
  options: targetOptions,
  plan: (target) => onConnections(target, 'state', { kind: 'refuse' }),
});
