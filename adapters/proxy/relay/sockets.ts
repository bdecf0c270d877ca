import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';

export interface UpstreamAddress {
  host: string;
  port: number;
  tls: boolean;
}

const lingerMs = 5000;

/** With TLS, the server's certificate is checked against Node's root certificates and NODE_EXTRA_CA_CERTS. */
export function connectUpstream({ host, port, tls }: UpstreamAddress): Socket {
  const socket = tls
    ? connectTls({ host, port, ...(isIP(host) ? {} : { servername: host }) })
    : connectTcp({ host, port });
  return socket.setNoDelay(true);
}

/** Sends a FIN after all that was written. If the peer does not close its side in time, the socket is destroyed. */
export function endGently(socket: Socket): void {
  const timer = setTimeout(() => socket.destroy(), lingerMs).unref();
  socket.once('close', () => clearTimeout(timer)).end();
}

export function reset(socket: Socket): void {
  // Node can send a RST only on plain TCP, and not while it is sending a FIN.
  const isEnding = socket.writableEnded && !socket.writableFinished;
  if (socket instanceof TLSSocket || socket.destroyed || isEnding) socket.destroy();
  else socket.resetAndDestroy();
}
