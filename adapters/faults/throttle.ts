import type { Fault } from './fault.js';

/** Each connection carries only so many bytes a second. Healing lets the backlog through at full speed. */
export const throttle: Fault = {
  needs: 'proxy',
  during(connection, { options, fired }) {
    const directions = (['toBroker', 'fromBroker'] as const).filter((direction) => options[direction]);
    const undos = directions.map((direction) => connection.pace(direction, options.bytesPerSecond, fired));
    return () => undos.forEach((undo) => undo());
  },
};
