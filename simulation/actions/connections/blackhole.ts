import { defineAction } from '../core/action.js';
import { directionOption, directionsOf, linkOptions, onConnections } from './on-connections.js';

export const blackhole = defineAction({
  description: 'Lets nothing through its connections, and leaves them open',
  options: { ...linkOptions, direction: directionOption },
  plan: ({ direction, ...target }) =>
    onConnections(target, 'state', { kind: 'blackhole', ...directionsOf(direction) }),
});
