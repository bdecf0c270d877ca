// The undo step of `unbind`. It is a program of its own, so that the supervisor can run it when the Simulation is gone.
import { connectToBroker, closeConnection } from '../../../rabbitmq/client/link.js';

export interface QueueBinding {
  queue: string;
  exchange: string;
  routingKey: string;
  arguments?: unknown;
}

const connection = await connectToBroker(process.env.AMQP_URL ?? '', 'eventsim rebind');
try {
  const channel = (await connection.createChannel()).on('error', () => {});
  for (const binding of JSON.parse(process.argv[2] ?? '[]') as QueueBinding[])
    await channel.bindQueue(binding.queue, binding.exchange, binding.routingKey, binding.arguments);
} finally {
  await closeConnection(connection);
}
