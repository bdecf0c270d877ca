import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { directionOption, directionsOf, onConnections } from './on-connections.js';

export const blackhole = defineAction({
  description: 'Lets nothing through its connections, and leaves them open',
  options: { ...targetOptions, direction: directionOption },
  plan: ({ direction, ...target }) =>
    onConnections(target, 'state', { kind: 'blackhole', ...directionsOf(direction) }),
});
