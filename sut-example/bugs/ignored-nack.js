// The bug: it waits for the broker's answer to each publish, and acks its input even if that answer is a nack.
import { consume, isFixed, openChannel } from './shop.js';

const channel = await openChannel('orders', 'shipments');
await consume(channel, 'orders', (message) => {
  channel.sendToQueue('shipments', message.content, { persistent: true }, (error) =>
    error && isFixed ? channel.nack(message) : channel.ack(message),
  );
});
