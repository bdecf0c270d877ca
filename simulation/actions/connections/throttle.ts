import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { directionOption, directionsOf, onConnections } from './on-connections.js';

export const throttle = defineAction({
  description: 'Limits the bandwidth of each of its connections',
  options: {
    ...targetOptions,
    direction: directionOption,
    rate: { type: 'byteRate', required: true, description: 'The limit, such as `20kB/s`' },
  },
  plan: ({ direction, rate, ...target }) =>
    onConnections(target, 'state', { kind: 'throttle', bytesPerSecond: rate, ...directionsOf(direction) }),
});
