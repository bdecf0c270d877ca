// The bug: it books a parcel for every message, so a redelivered order is shipped twice.
import { appendFileSync, readFileSync } from 'node:fs';
import { consume, inStore, isFixed, openChannel, orderId } from './shop.js';

const parcels = inStore('parcels.txt');
const isBooked = (id) => readFileSync(parcels, { encoding: 'utf8', flag: 'a+' }).split('\n').includes(id);

const channel = await openChannel('shipments');
await consume(channel, 'shipments', (message) => {
  if (!isFixed || !isBooked(orderId(message))) appendFileSync(parcels, `${orderId(message)}\n`);
  channel.ack(message);
});
