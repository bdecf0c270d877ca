import type { Fault } from './fault.js';

/** The publish is answered as by a broker that could not store it. It ends by hitting no more. */
export const nackPublish: Fault = {
  needs: 'proxy',
  onStep: () => ({ copies: 0, refused: true }),
};
