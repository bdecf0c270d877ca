import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const block = defineAction({
  description:
    'As in a memory alarm: a connection that publishes is told that it is blocked, and is not read until it is healed',
  options: targetOptions,
  plan: (target) => onConnections(target, 'state', { kind: 'block' }),
});
