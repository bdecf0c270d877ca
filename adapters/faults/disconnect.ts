import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The connection ends, either when the fault starts or right after a step. The client may reconnect at once. */
export const disconnectFault = ({ clean }: FaultOf<'disconnect'>): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 1, afterwards: clean ? 'close' : 'reset' }),
  once: (connection, faultId) => connection.cut(clean ? 'close' : 'reset', faultId),
});

/** The connection ends as it carries a step, and that step never reaches the other side. */
export const disconnectBeforeFault = ({ clean }: FaultOf<'disconnectBefore'>): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 0, afterwards: clean ? 'close' : 'reset' }),
});
