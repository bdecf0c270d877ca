// Remembers what it has booked, and asks its store only about messages that are marked as redelivered. But a copy that
// billing sends again has no such mark, and a restart has emptied the memory.
import { appendFileSync, readFileSync } from 'node:fs';
import { inStore, isFixed, openChannel, orderId } from './shop.js';

const parcels = inStore('parcels.txt');
const isBooked = (id) => readFileSync(parcels, { encoding: 'utf8', flag: 'a+' }).split('\n').includes(id);
const remembered = new Set();

const channel = await openChannel('shipments');
await channel.consume('shipments', (message) => {
  const id = orderId(message);
  const isRepeat = remembered.has(id) || ((isFixed || message.fields.redelivered) && isBooked(id));
  if (!isRepeat) appendFileSync(parcels, `${id}\n`);
  remembered.add(id);
  channel.ack(message);
});
