import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { sleep } from '../../../../base/clock.js';
import { InputError, messageOf } from '../../../../base/errors.js';
import { Supervisor } from '../../processes/supervisor.js';
import type { OwnBroker } from '../broker.js';
import { type Provision, startOwnBroker } from '../provide.js';
import { controlRequest, newControlPath, readLines, sendLine } from './control.js';
import { Lender } from './lender.js';

const maxConnections = 256;
const checkEveryMs = 1000;

/**
 * Keeps a private broker up until the signal is aborted, and lends it to the runs that name it. `onReady` gets its URL. The
 * supervisor stops the node and removes its folders, even if this process is killed.
 */
export async function serveBroker(
  options: Omit<Provision, 'supervisor'>,
  onReady: (url: string) => void,
): Promise<void> {
  const provision = { ...options, supervisor: new Supervisor() };
  let broker: OwnBroker | undefined;
  try {
    broker = await startOwnBroker(provision);
    await lend(broker, provision, onReady);
  } finally {
    await Promise.resolve(broker?.stop()).finally(() => provision.supervisor.close());
  }
}

async function lend(
  broker: OwnBroker,
  { supervisor, signal: stopped, say }: Provision,
  onReady: (url: string) => void,
): Promise<void> {
  const url = await broker.addressForRun();
  const death = new AbortController();
  const signal = AbortSignal.any([stopped, death.signal]);
  const onDeath = (reason: string): void => death.abort(new InputError(`RabbitMQ has stopped. ${reason}`));
  const lender = new Lender({ broker, url, signal, say, onDeath });
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    readLines(socket, controlRequest, (request) => {
      void lender
        .answer(socket, request)
        .catch((error: unknown) => ({ error: messageOf(error) }))
        .then((reply) => sendLine(socket, reply));
    });
    // At 'end' the run is still waiting for our side to close, so its successor can't come too early.
    for (const event of ['end', 'close']) socket.on(event, () => lender.takeBack(socket));
    socket.on('close', () => sockets.delete(socket));
  });
  server.maxConnections = maxConnections;
  const { host, port } = new URL(url);
  try {
    await once(server.listen(newControlPath(port, supervisor)), 'listening');
    // Clients take `guest` and `/` by default, and a password in the URL would be masked when it is printed.
    onReady(`amqp://${host}`);
    while (!signal.aborted) {
      await lender.checkAlive();
      await sleep(checkEveryMs, signal).catch(() => {});
    }
    if (!stopped.aborted) death.signal.throwIfAborted();
  } finally {
    server.close();
    // A run must learn of the end before the node goes, or it would take that for an outage.
    for (const socket of sockets) socket.destroy();
    await lender.idle();
  }
}
