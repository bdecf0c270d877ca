import type { Fault } from './fault.js';

/** An ack or a confirm is lost. TCP loses nothing while a connection lasts, so the connection goes too. */
export const loseFrame: Fault = {
  needs: 'proxy',
  onStep: () => ({ copies: 0, aftermath: 'reset' }),
};
