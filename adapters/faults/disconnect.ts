import type { Fault } from './fault.js';

/** The connection ends, at a moment or right after a step. The client may come back at once. */
export const disconnect: Fault = {
  needs: 'proxy',
  onStep: (_step, { clean }) => ({ copies: 1, aftermath: clean ? 'close' : 'reset' }),
  once: (connection, { id, options }) => connection.sever(options.clean ? 'close' : 'reset', id),
};
