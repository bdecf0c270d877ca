import amqp from 'amqplib';
import { eventually, startEventsim } from './cli.js';
import { freshBroker } from './broker.js';
import { faultCommand, scope, wiretap } from './wire.js';

/** `eventsim proxy` in front of an empty vhost, obeying faults, with a message's whole body for its key. */
export async function startProxy({ args = ['--listen', 'app=0'], env, upstream } = {}) {
  const direct = await freshBroker();
  const wire = await wiretap(direct);
  const flags = [
    '--broker',
    direct,
    '--key',
    'body',
    ...(upstream ? ['--upstream', await upstream(direct)] : []),
    ...args,
  ];
  const { child, output, done } = startEventsim(['proxy', ...flags], {
    env: { EVENTSIM_FAULTS: 'on', ...env },
  });
  await eventually(() => output.stderr.includes('the proxy is ready') || child.exitCode !== null);
  const port = Number(/"port":(\d+)/.exec(output.stderr)?.[1]);
  const url = direct.replace(/:\d+\//, `:${port}/`);
  const connections = [];
  let flushes = 0;

  /** Resolves when the proxy has dealt with every command so far, and we have all that it observed. */
  async function flush() {
    const id = `flush#${++flushes}`;
    await eventually(async () => {
      await wire.send('control', 'all', 'FlushCommand', { ...scope, id, closing: false });
      return wire.all('Reply').some(({ command }) => command === id);
    });
  }

  return {
    direct,
    url,
    port,
    wire,
    output,
    pid: child.pid,
    flush,
    async connect(address = url, options = {}) {
      const connection = await amqp.connect(address, { noDelay: true, ...options });
      connections.push(connection.on('error', () => {}));
      return connection;
    },
    /** Returns how to heal it. It takes a connected client to answer for the proxy. */
    async inject(fields, { isFatal = false } = {}) {
      const command = faultCommand(fields);
      await flush();
      await wire.send('control', 'all', 'FaultCommand', command);
      if (!isFatal) await flush();
      return () => wire.send('control', 'all', 'HealCommand', command);
    },
    async stop() {
      child.kill('SIGTERM');
      const result = await done;
      for (const connection of connections)
        connection.connection.stream.destroy(new Error('the test is over'));
      await wire.close();
      return result;
    },
  };
}
