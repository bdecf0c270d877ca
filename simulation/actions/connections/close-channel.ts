import { defineAction } from '../core/action.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const closeChannel = defineAction({
  description: 'Makes the broker close each of its AMQP channels with error 406',
  options: targetOptions,
  plan: (target) => onConnections(target, 'moment', { kind: 'closeChannel' }),
});
