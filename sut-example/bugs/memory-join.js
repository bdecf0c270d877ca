// Ships an order once it is both paid and packed. It acks the first of the two, and keeps it only in memory.
import { existsSync, writeFileSync } from 'node:fs';
import { inStore, isFixed, openChannel, orderId } from './shop.js';

const onDisk = {
  add: (name) => writeFileSync(inStore(`.${name}`), ''),
  has: (name) => existsSync(inStore(`.${name}`)),
};
const arrived = isFixed ? onDisk : new Set();
const inputs = ['paid', 'packed'];

const channel = await openChannel(...inputs);
for (const queue of inputs) {
  await channel.consume(queue, (message) => {
    const id = orderId(message);
    arrived.add(`${queue}-${id}`);
    if (inputs.every((input) => arrived.has(`${input}-${id}`))) writeFileSync(inStore(id), '');
    channel.ack(message);
  });
}
