// Publishes on a separate connection, as RabbitMQ advises. The bug: it acks an order without waiting for confirms,
// so the two messages are lost if that connection breaks.
import { connect, consume, isFixed, openChannel, prepare, send } from './shop.js';

const outputs = ['invoices', 'shipments'];
const publishing = await connect();
publishing.on('close', () => process.exit(1));
const out = await prepare(
  await (isFixed ? publishing.createConfirmChannel() : publishing.createChannel()),
  ...outputs,
);
const channel = await openChannel('orders');
await consume(channel, 'orders', async (message) => {
  if (isFixed) await Promise.all(outputs.map((queue) => send(out, queue, message.content)));
  else for (const queue of outputs) out.sendToQueue(queue, message.content, { persistent: true });
  channel.ack(message);
});
