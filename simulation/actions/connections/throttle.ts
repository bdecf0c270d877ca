import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { directionOption, directionsOf, onConnections } from './on-connections.js';

export const throttle = defineAction({
  description: 'Limits each connection, until it is healed',
  options: {
    ...targetOptions,
    direction: directionOption,
    rate: { type: 'byteRate', required: true, description: 'Such as `20kB/s`' },
  },
  plan: ({ direction, rate, ...target }) =>
    onConnections(target, 'state', { kind: 'throttle', bytesPerSecond: rate, ...directionsOf(direction) }),
});
