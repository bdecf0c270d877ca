// Takes 30 ms over each notice of a jam. With ACKS=yes it takes one at a time and acks it; otherwise it uses auto-ack.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';

const { AMQP_URL = 'amqp://localhost', ACKS, EVENTSIM_SCRATCH = '.' } = process.env;
const noAck = ACKS !== 'yes';
const channel = await (await amqp.connect(AMQP_URL, { noDelay: true })).createChannel();
await channel.assertQueue('notices');
await channel.prefetch(1);
await channel.consume(
  'notices',
  async (message) => {
    await sleep(30);
    appendFileSync(join(EVENTSIM_SCRATCH, 'shown.txt'), `${JSON.parse(message.content.toString()).jam}\n`);
    if (!noAck) channel.ack(message);
  },
  { noAck },
);
