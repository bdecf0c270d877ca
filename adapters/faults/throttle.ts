import type { FaultOf } from '../../schemas/fault.js';
import { type FaultBehavior, inDirections } from './behavior.js';

/** Each connection carries only so many bytes a second. When the fault is healed, the backlog passes at full speed. */
export const throttleFault = ({ bytesPerSecond, ...directions }: FaultOf<'throttle'>): FaultBehavior => ({
  needs: 'proxy',
  during: (connection, _faultId, onFired) =>
    inDirections(directions, (direction) => connection.pace(direction, bytesPerSecond, onFired)),
});
