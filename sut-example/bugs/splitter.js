// A sound first step, which asks for an order's payment and its goods side by side.
import { openChannel, send } from './shop.js';

const channel = await openChannel('orders', 'paid', 'packed');
await channel.consume('orders', async (message) => {
  await Promise.all(['paid', 'packed'].map((queue) => send(channel, queue, message.content)));
  channel.ack(message);
});
