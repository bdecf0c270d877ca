// A worker with confirms and late acks, which still has up to three bugs. $BUGS names those that it has.
//   channel  it only logs that the broker has closed its AMQP channel, as happens after a consumer timeout
//   cancel   it ignores that the broker has cancelled its consumer, as happens when a queue's node fails
//   junk     a message that is not JSON crashes it, and is delivered again after each restart
import { writeFileSync } from 'node:fs';
import { inStore, isFixed, openChannel, orderId } from './shop.js';

const has = (bug) => !isFixed && process.env.BUGS.split(' ').includes(bug);

const channel = await openChannel('shipments');
channel.on('error', (error) => console.error(error.message));
if (!has('channel')) channel.on('close', () => process.exit(1));

await channel.consume('shipments', (message) => {
  if (message === null) return has('cancel') ? undefined : process.exit(1);
  try {
    writeFileSync(inStore(orderId(message)), '');
  } catch {
    return has('junk') ? process.exit(1) : channel.reject(message, false);
  }
  return channel.ack(message);
});
