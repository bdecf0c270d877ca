import type { FaultOf } from '../../schemas/fault.js';
import { type FaultBehavior, inDirections } from './behavior.js';

/** All bytes arrive later, in their order. When the fault is healed, those that are on their way arrive at once. */
export const latencyFault = ({ delayMs, ...directions }: FaultOf<'latency'>): FaultBehavior => ({
  needs: 'proxy',
  during: (connection, _faultId, onFired) =>
    inDirections(directions, (direction) => connection.delay(direction, delayMs, onFired)),
});
