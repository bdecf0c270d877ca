import type { FaultBehavior } from './behavior.js';

/** An ack or a confirm is lost. TCP loses nothing while a connection lasts, so the connection is reset as well. */
export const loseFrameFault = (): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 0, afterwards: 'reset' }),
});
