// Publishes on a connection of its own, as is advised, and acks an order as soon as it has written both messages to it.
import { connect, isFixed, openChannel, prepare, send } from './shop.js';

const outputs = ['invoices', 'shipments'];
const publishing = await connect();
publishing.on('close', () => process.exit(1));
const out = await prepare(
  await (isFixed ? publishing.createConfirmChannel() : publishing.createChannel()),
  ...outputs,
);
const channel = await openChannel('orders');
await channel.consume('orders', async (message) => {
  if (isFixed) await Promise.all(outputs.map((queue) => send(out, queue, message.content)));
  else for (const queue of outputs) out.sendToQueue(queue, message.content, { persistent: true });
  channel.ack(message);
});
