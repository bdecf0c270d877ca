import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6, type Socket } from 'node:net';
import type { Address } from '../../../base/addresses.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { Lines } from '../lines.js';

export interface Listening {
  port: number;
  close: () => void;
}

const maxConnections = 1024;
const udpBufferBytes = 8 * 2 ** 20;

async function tcp(
  { host = '127.0.0.1', port }: Address,
  take: (lines: string[]) => void,
): Promise<Listening> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    const lines = new Lines();
    sockets.add(socket.setEncoding('utf8').setKeepAlive(true, 60_000));
    socket.on('data', (text: string) => take(lines.take(text)));
    // An unfinished last line counts only after a clean end. After a reset it may be cut short, and would be
    // misread.
    socket.on('end', () => take(lines.end()));
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  });
  server.maxConnections = maxConnections;
  await once(server.listen(port, host), 'listening');
  return {
    port: (server.on('error', () => {}).address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function udp(
  { host = '127.0.0.1', port }: Address,
  take: (lines: string[]) => void,
): Promise<Listening> {
  const socket = createSocket(
    { type: isIPv6(host) ? 'udp6' : 'udp4', recvBufferSize: udpBufferBytes },
    (bytes) => take(bytes.toString().split('\n')),
  );
  await once(socket.bind(port, host), 'listening');
  return { port: socket.on('error', () => {}).address().port, close: () => void socket.close() };
}

export function listenFor(
  protocol: 'tcp' | 'udp',
  address: Address,
  take: (lines: string[]) => void,
): Promise<Listening> {
  return { tcp, udp }[protocol](address, take).catch((error: unknown) => {
    throw new InputError(
      `Cannot listen for ${protocol.toUpperCase()} on port ${address.port}: ${messageOf(error)}`,
    );
  });
}
