import type { FaultBehavior } from './behavior.js';

/** The publish is nacked, as if the broker could not store it. There is nothing to undo when the fault ends. */
export const nackPublishFault = (): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 0, refused: true }),
});
