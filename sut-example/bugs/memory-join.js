// Ships an order once it is both paid and packed. The bug: it acks the first of the two messages and keeps it only
// in memory, so a crash before the second loses the order.
import { existsSync, writeFileSync } from 'node:fs';
import { consume, inStore, isFixed, openChannel, orderId } from './shop.js';

const onDisk = {
  add: (name) => writeFileSync(inStore(`.${name}`), ''),
  has: (name) => existsSync(inStore(`.${name}`)),
};
const arrived = isFixed ? onDisk : new Set();
const inputs = ['paid', 'packed'];

const channel = await openChannel(...inputs);
for (const queue of inputs) {
  await consume(channel, queue, (message) => {
    const id = orderId(message);
    arrived.add(`${queue}-${id}`);
    if (inputs.every((input) => arrived.has(`${input}-${id}`))) writeFileSync(inStore(id), '');
    channel.ack(message);
  });
}
