import type { FaultBehavior } from './behavior.js';

/** New connections are reset, and open ones are left alone. There is nothing to undo when the fault ends. */
export const refuseFault = (): FaultBehavior => ({
  needs: 'proxy',
  during(connection, faultId) {
    if (!connection.isOpen) connection.cut('reset', faultId);
    return undefined;
  },
});
