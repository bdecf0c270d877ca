import type { FaultBehavior } from './behavior.js';

/**
 * Imitates a memory alarm: a connection that publishes gets connection.blocked, and is not read any further. Healing
 * the fault unblocks it.
 */
export const blockFault = (): FaultBehavior => ({
  needs: 'proxy',
  during: (connection, _faultId, onFired) => connection.block?.(onFired),
});
