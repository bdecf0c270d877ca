import type { Socket } from 'node:net';
import { socketsOfInstances } from '../../../base/process-sockets.js';

/** Returns the instance of this run whose process holds the other end of a loopback socket. It needs Linux's /proc. */
export function instanceBehind({ remotePort, localPort }: Socket, run: string): string | undefined {
  const [other] = socketsOfInstances(
    run,
    (each) => each.localPort === remotePort && each.remotePort === localPort,
  );
  return other?.instance;
}
