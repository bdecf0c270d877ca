import { defineAction } from '../core/action.js';
import { directionOption, directionsOf, linkOptions, onConnections } from './on-connections.js';

export const latency = defineAction({
  description: 'Has all bytes on its connections arrive later',
  options: {
    ...linkOptions,
    direction: directionOption,
    by: {
      type: 'duration',
      required: true,
      min: 1,
      max: 3_600_000,
      description: 'The delay in each direction',
    },
  },
  plan: ({ direction, by, ...target }) =>
    onConnections(target, 'state', { kind: 'latency', delayMs: by, ...directionsOf(direction) }),
});
