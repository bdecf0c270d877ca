// A correct first worker. For each order it sends two messages, one for the payment and one for the goods.
import { consume, openChannel, send } from './shop.js';

const channel = await openChannel('orders', 'paid', 'packed');
await consume(channel, 'orders', async (message) => {
  await Promise.all(['paid', 'packed'].map((queue) => send(channel, queue, message.content)));
  channel.ack(message);
});
