// What can stand between a client and the broker. Each function takes the broker's URL, and returns the one to use instead.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { decodeMessage } from '#dist/schemas/codec.js';
import { withChannel } from '../support/broker.js';
import { eventually, startEventsim, startNode } from '../support/cli.js';
import { fixture } from '../support/files.js';

const running = [];
const atPort = (url, port) => url.replace(/:\d+\//, `:${port}/`);

export async function stopProxies() {
  const stopped = running.splice(0);
  for (const { child } of stopped) child.kill('SIGTERM');
  await Promise.all(stopped.map(({ done }) => done));
}

export async function startProxy(url, env) {
  const proxy = startEventsim(['proxy', '--broker', url, '--listen', 'app=0', '--key', 'body.id'], {
    env,
    timeout: 900_000,
  });
  running.push(proxy);
  await eventually(() => proxy.output.stderr.includes('is ready'));
  return atPort(url, /"port":(\d+)/.exec(proxy.output.stderr)[1]);
}

export async function startRelay(url) {
  const relay = startNode([fixture('byte-relay.js'), new URL(url).port], { timeout: 900_000 });
  running.push(relay);
  await eventually(() => relay.output.stdout.endsWith('\n'));
  return atPort(url, relay.output.stdout.trim());
}

export const hasToxiproxy = () => !spawnSync('toxiproxy-server', ['-version']).error;

export async function startToxiproxy(url) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const child = spawn('toxiproxy-server', ['-host', '127.0.0.1', '-port', port], {
    stdio: 'ignore',
    detached: true,
    timeout: 900_000,
  });
  process.once('exit', () => child.kill());
  running.push({ child, done: once(child, 'exit') });
  const request = JSON.stringify({ name: 'broker', listen: '127.0.0.1:0', upstream: new URL(url).host });
  const create = () => fetch(`http://127.0.0.1:${port}/proxies`, { method: 'POST', body: request });
  let response;
  await eventually(async () => (response = await create().catch(() => {})) !== undefined);
  return atPort(url, (await response.json()).listen.split(':')[1]);
}

/**
 * Has the observations confirmed into a queue, where they wait, so that no Tool takes a share of the cores. `use` gets a
 * function that empties the queue, and fails unless this many observations with a key have come since its last call.
 */
export const withObservations = (url, use) =>
  withChannel(url, async (channel) => {
    await channel.assertExchange('eventsim.mutations', 'topic');
    await channel.assertQueue('observations');
    await channel.bindQueue('observations', 'eventsim.mutations', '*.*.observations');
    return use(async (count) => {
      const taken = { rows: 0, bytes: 0, batch: undefined };
      await eventually(async () => {
        for (let message; (message = await channel.get('observations', { noAck: true }));) {
          taken.batch = decodeMessage(message.properties.type, message.content).value;
          taken.rows += taken.batch.keys.length;
          taken.bytes += message.content.length;
        }
        return taken.rows >= count;
      });
      return taken;
    });
  });
