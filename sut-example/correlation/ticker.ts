// An endless feed of made-up prices, RATE pairs a second. It stores each pair, and then announces it.
import { appendFileSync, readFileSync } from 'node:fs';
import amqp from 'amqplib';
import { declare, queueOf } from './topology.js';

const { AMQP_URL = 'amqp://localhost', STORE = 'prices.jsonl', RATE = '20' } = process.env;
const channel = await (await amqp.connect(AMQP_URL, { noDelay: true })).createConfirmChannel();
await declare(channel, 'Receiver');

let n = readFileSync(STORE, 'utf8').split('\n').length - 1;
setInterval(
  () => {
    n++;
    const pair = JSON.stringify({
      n,
      x: 100 + 10 * Math.sin(n / 70),
      y: 40 + 3 * Math.sin(n / 70) + Math.sin(n / 9),
    });
    appendFileSync(STORE, `${pair}\n`);
    channel.sendToQueue(queueOf('Receiver'), Buffer.from(pair), { persistent: true });
  },
  1000 / Number(RATE),
);
