// What protocols use to reach a service, before the relay takes over the sockets.
import { once } from 'node:events';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { readTextFile } from '../../../base/files/text-file.js';
import type { OpeningContext } from './protocol.js';

const pemIn = (path: string | undefined): string | undefined =>
  path === undefined ? undefined : readTextFile(path);

/** An error is followed by a close, which the socket's user deals with. With no listener, it would end the process. */
function ownedBy<Kind extends Socket>(signal: AbortSignal, socket: Kind): Kind {
  signal.addEventListener('abort', () => socket.destroy(), { once: true });
  return socket.on('error', () => {});
}

/** Opens a plain TCP connection to the service. */
export async function connectToService({ address: { host, port }, signal }: OpeningContext): Promise<Socket> {
  signal.throwIfAborted();
  const socket = ownedBy(signal, connectTcp({ host, port, noDelay: true, allowHalfOpen: true }));
  await once(socket, 'connect', { signal });
  return socket;
}

/** Starts TLS on a connection to the service, and checks the certificate as far as the URL asks. */
export async function encrypt(socket: Socket, { address, signal }: OpeningContext): Promise<Socket> {
  const { host, tls, caFile, certFile, keyFile } = address;
  const secure = connectTls({
    socket,
    host,
    ...(isIP(host) ? {} : { servername: host }),
    ca: pemIn(caFile),
    cert: pemIn(certFile),
    key: pemIn(keyFile),
    rejectUnauthorized: tls === 'verify-ca' || tls === 'verify-full',
    ...(tls === 'verify-ca' && { checkServerIdentity: () => undefined }),
  });
  await once(ownedBy(signal, secure), 'secureConnect', { signal });
  return secure;
}

/** Reads exactly so many bytes, and leaves the rest in the socket. Undefined if the socket ends or is aborted first. */
export function readExactly(
  socket: Socket,
  length: number,
  signal: AbortSignal,
): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const finish = (bytes: Buffer | undefined): void => {
      socket.off('readable', attempt).off('end', giveUp).off('close', giveUp);
      signal.removeEventListener('abort', giveUp);
      resolve(bytes);
    };
    const giveUp = (): void => finish(undefined);
    function attempt(): void {
      const bytes = socket.read(length) as Buffer | null;
      if (bytes) finish(bytes.length === length ? bytes : undefined);
    }
    if (signal.aborted || !socket.readable) return giveUp();
    signal.addEventListener('abort', giveUp);
    socket.on('readable', attempt).on('end', giveUp).on('close', giveUp);
    attempt();
  });
}
