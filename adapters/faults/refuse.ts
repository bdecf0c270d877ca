import type { Fault } from './fault.js';

/** New connections are reset, and open ones are left alone. It leaves nothing to undo. */
export const refuse: Fault = {
  needs: 'proxy',
  during(connection, { id }) {
    if (!connection.isOpen) connection.sever('reset', id);
    return () => {};
  },
};
