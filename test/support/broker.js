import amqp from 'amqplib';
import { loadSettings } from '#dist/runtime/settings.js';
import { startOwnBroker } from '#dist/simulation/testbed/broker/provide.js';
import { Supervisor } from '#dist/simulation/testbed/processes/supervisor.js';

let supervisor;
let starting;
let vhosts = 0;

export const sharedSupervisor = () => (supervisor ??= new Supervisor());

/** The address of an empty vhost on a real RabbitMQ, which starts with the first test that asks. */
export async function freshBroker(vhost = `test-${++vhosts}`) {
  starting ??= startOwnBroker({
    settings: loadSettings(),
    supervisor: sharedSupervisor(),
    signal: new AbortController().signal,
    say: console.error,
  });
  return (await starting).freshVhost(vhost);
}

/** A call to the management API of the broker that `freshBroker` has started. */
export const manage = async (method, path, body) => (await starting).request(method, path, body);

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
