import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';

const lingerMs = 5000;

/** The broker's certificate is checked against Node's roots, which NODE_EXTRA_CA_CERTS adds to. */
export function connectUpstream(url: string): Socket {
  const { protocol, hostname, port } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  const socket =
    protocol === 'amqps:'
      ? connectTls({ host, port: Number(port || 5671), ...(isIP(host) ? {} : { servername: host }) })
      : connectTcp({ host, port: Number(port || 5672) });
  return socket.setNoDelay(true);
}

/** What was written still gets through. A peer that never closes its own side is not waited for. */
export function endGently(socket: Socket): void {
  const timer = setTimeout(() => socket.destroy(), lingerMs).unref();
  socket.once('close', () => clearTimeout(timer)).end();
}

export function reset(socket: Socket): void {
  // Node can send a RST only on plain TCP.
  if (socket instanceof TLSSocket || socket.destroyed) socket.destroy();
  else socket.resetAndDestroy();
}
