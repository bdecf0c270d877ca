import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import { messageOf } from '../../base/errors.js';

const { EVENTSIM_TESTBED: testbed, EVENTSIM_INSTANCE: instance = '' } = process.env;

/** The sockets of every copy of amqplib that the probe has found. */
export const amqplibSockets = new WeakSet<object>();

/** Tells the run that started this process why the probe cannot observe it. Outside a run, it does nothing. */
export function noteObstacle(reason: string): void {
  try {
    if (testbed) new TestbedFolder(testbed).noteObstacle(instance, reason);
  } catch (error) {
    process.emitWarning(messageOf(error), 'EventSimWarning');
  }
}

/**
 * In a run, reports any socket to the broker that no known copy of amqplib owns. A bundled amqplib is never loaded as a
 * module, so its socket is all that the probe can see of it.
 */
export function watchForOtherClients(): void {
  if (!testbed) return;
  const { AMQP_PORT = '', AMQP_NODES = '' } = process.env;
  const brokerPorts = [AMQP_PORT, ...AMQP_NODES.split(',')].map((address) =>
    Number(address.split(':').at(-1)),
  );
  subscribe('net.client.socket', (message) => {
    const { socket } = message as { socket: Socket };
    const check = (): void => {
      if (amqplibSockets.has(socket)) return;
      noteObstacle(
        'the probe cannot see its client: either amqplib is bundled into its code, or it uses another library. ' +
          'Use adapter: proxy, or leave amqplib out of the bundle',
      );
    };
    // amqplib takes the socket over in its own listener, which runs after this one.
    socket.once('connect', () => brokerPorts.includes(socket.remotePort ?? -1) && setImmediate(check));
  });
}
