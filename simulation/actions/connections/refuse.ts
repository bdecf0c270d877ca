import { defineAction } from '../core/action.js';
import { linkOptions, onConnections } from './on-connections.js';

export const refuse = defineAction({
  description: 'Resets each new connection that it opens',
  options: linkOptions,
  plan: (target) => onConnections(target, 'state', { kind: 'refuse' }),
});
