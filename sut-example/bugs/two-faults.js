// Skips repeats by remembering in memory what it has booked, and checks its store only for redelivered messages.
// The bug takes two faults to show: billing publishes an order again, which is not marked as redelivered, and a
// restart has emptied the memory.
import { appendFileSync, readFileSync } from 'node:fs';
import { consume, inStore, isFixed, openChannel, orderId } from './shop.js';

const parcels = inStore('parcels.txt');
const isBooked = (id) => readFileSync(parcels, { encoding: 'utf8', flag: 'a+' }).split('\n').includes(id);
const remembered = new Set();

const channel = await openChannel('shipments');
await consume(channel, 'shipments', (message) => {
  const id = orderId(message);
  const isRepeat = remembered.has(id) || ((isFixed || message.fields.redelivered) && isBooked(id));
  if (!isRepeat) appendFileSync(parcels, `${id}\n`);
  remembered.add(id);
  channel.ack(message);
});
