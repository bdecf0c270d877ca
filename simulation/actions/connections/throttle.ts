import { defineAction } from '../core/action.js';
import { directionOption, directionsOf, linkOptions, onConnections } from './on-connections.js';

export const throttle = defineAction({
  description: 'Limits the bandwidth of each of its connections',
  options: {
    ...linkOptions,
    direction: directionOption,
    rate: { type: 'byteRate', required: true, description: 'The limit, such as `20kB/s`' },
  },
  plan: ({ direction, rate, ...target }) =>
    onConnections(target, 'state', { kind: 'throttle', bytesPerSecond: rate, ...directionsOf(direction) }),
});
