import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import amqp from 'amqplib';
import { loadSettings } from '#dist/runtime/settings.js';
import { startOwnBroker } from '#dist/simulation/testbed/broker/provide.js';
import { Supervisor } from '#dist/simulation/testbed/processes/supervisor.js';

let supervisor;
let starting;
let vhosts = 0;

export const sharedSupervisor = () => (supervisor ??= new Supervisor());

const ownBroker = () =>
  (starting ??= startOwnBroker({
    settings: loadSettings(),
    supervisor: sharedSupervisor(),
    signal: new AbortController().signal,
    say: console.error,
  }));

/**
 * Lets mocha's workers use the broker of this process, so that the whole suite runs on one RabbitMQ. A worker posts
 * the name and the arguments of a call to the address in TEST_BROKER_OWNER. The first call starts the broker, so
 * tests that need none never wait for it.
 */
export async function shareBroker() {
  async function answer(request, response) {
    try {
      const [name, ...args] = await json(request);
      response.end(await (await ownBroker())[name](...args));
    } catch (error) {
      response.writeHead(500).end(error.message);
    }
  }
  const server = createServer((request, response) => void answer(request, response));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  process.env.TEST_BROKER_OWNER = `http://127.0.0.1:${server.address().port}`;
}

async function callBroker(name, ...args) {
  const owner = process.env.TEST_BROKER_OWNER;
  if (!owner) return (await ownBroker())[name](...args);
  const response = await fetch(owner, {
    method: 'POST',
    // A connection that was kept alive could time out while a test keeps this process busy.
    headers: { connection: 'close' },
    body: JSON.stringify([name, ...args]),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** The address of an empty vhost on a real RabbitMQ. The process id keeps one worker's vhosts from another's. */
export const freshBroker = (vhost = `test-${process.pid}-${++vhosts}`) => callBroker('freshVhost', vhost);

/** A call to the management API of the broker that `freshBroker` uses. */
export const manage = (method, path, body) => callBroker('request', method, path, body);

export async function withChannel(url, use) {
  const connection = await amqp.connect(url, { noDelay: true });
  try {
    return await use(await connection.createConfirmChannel());
  } finally {
    await connection.close();
  }
}

export async function stopBroker() {
  await starting?.then(
    (broker) => broker.stop(),
    () => {},
  );
  await supervisor?.close();
}
