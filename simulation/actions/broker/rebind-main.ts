// The undo step of `unbind`. It is a program of its own, so that the supervisor can run it when the Simulation is gone.
import { connect, disconnect } from '../../../rabbitmq/client/link.js';

export interface QueueBinding {
  queue: string;
  exchange: string;
  routingKey: string;
  arguments?: unknown;
}

const connection = await connect(process.env.AMQP_URL ?? '', 'eventsim rebind');
try {
  const channel = (await connection.createChannel()).on('error', () => {});
  for (const binding of JSON.parse(process.argv[2] ?? '[]') as QueueBinding[])
    await channel.bindQueue(binding.queue, binding.exchange, binding.routingKey, binding.arguments);
} finally {
  await disconnect(connection);
}
