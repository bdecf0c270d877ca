import type { Fault } from './fault.js';

/** As in a memory alarm: a connection that publishes is told so, and no longer read. Healing unblocks it. */
export const block: Fault = {
  needs: 'proxy',
  during: (connection, { fired }) => connection.block(fired),
};
