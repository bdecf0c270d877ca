import type { Channel, ConfirmChannel } from 'amqplib';
import { declare, exchange, type Name, queueOf } from './topology.js';

export type Send = (body: object) => Promise<void>;

/** `from` is the component that sent the message. */
export type Handler = (body: unknown, from: string, send: Send) => void | Promise<void>;

const prefetch = 50;
const decode = (content: Buffer): unknown => JSON.parse(content.toString());
const encode = (body: object): Buffer => Buffer.from(JSON.stringify(body));

/** Acks first, and never asks for a confirm. A crash loses every message that the component was working on. */
export async function serveFragile(channel: Channel, name: Name, handle: Handler): Promise<void> {
  const send: Send = (body) => {
    channel.publish(exchange, name, encode(body));
    return Promise.resolve();
  };
  await declare(channel, name);
  await channel.prefetch(prefetch);
  await channel.consume(queueOf(name), async (message) => {
    if (!message) throw new Error('The queue was deleted');
    channel.ack(message);
    await handle(decode(message.content), message.fields.routingKey, send);
  });
}

/** Acks only when the broker has confirmed what was sent. A crash can repeat an event, but not lose it. */
export async function serveHardened(channel: ConfirmChannel, name: Name, handle: Handler): Promise<void> {
  const send: Send = (body) =>
    new Promise((resolve, reject) => {
      channel.publish(exchange, name, encode(body), { persistent: true }, (error: Error | null) =>
        error ? reject(error) : resolve(),
      );
    });
  await declare(channel, name);
  await channel.prefetch(prefetch);
  await channel.consume(queueOf(name), async (message) => {
    if (!message) throw new Error('The queue was deleted');
    await handle(decode(message.content), message.fields.routingKey, send);
    channel.ack(message);
  });
}
