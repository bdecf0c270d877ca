import type { Fault } from './fault.js';

/** Nothing gets through, and the socket stays open. Healing lets through what waited, as TCP's retries would. */
export const blackhole: Fault = {
  needs: 'proxy',
  during(connection, { options, fired }) {
    const directions = (['toBroker', 'fromBroker'] as const).filter((direction) => options[direction]);
    const undos = directions.map((direction) => connection.stall(direction, fired));
    return () => undos.forEach((undo) => undo());
  },
};
