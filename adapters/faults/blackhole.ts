import type { FaultOf } from '../../schemas/fault.js';
import { type FaultBehavior, inDirections } from './behavior.js';

/**
 * No bytes get through, but the socket stays open. When the fault is healed, the bytes that waited are passed on, as
 * TCP's retransmissions would do.
 */
export const blackholeFault = (directions: FaultOf<'blackhole'>): FaultBehavior => ({
  needs: 'proxy',
  during: (connection, _faultId, onFired) =>
    inDirections(directions, (direction) => connection.stall(direction, onFired)),
});
