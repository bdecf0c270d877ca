import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';

const retryMs = 50;
const ignore = () => {};

export const connect = () => amqp.connect(process.env.AMQP_URL, { noDelay: true });

export async function declare(channel, { exchanges, queues, bindings }) {
  for (const { name, type } of exchanges) await channel.assertExchange(name, type);
  for (const queue of queues) await channel.assertQueue(queue.name, { arguments: queue.arguments });
  for (const binding of bindings)
    await channel.bindQueue(binding.destination, binding.source, binding.routing_key, binding.arguments);
}

/** Keeps `channel` open, and connects again whenever it ends. `subscribe` gets each new one, and a way to give it up. */
export function stayConnected(self, subscribe) {
  const link = { channel: undefined };
  async function serve() {
    const connection = (await connect()).on('error', ignore);
    try {
      const channel = await (self.bug === 'noConfirms'
        ? connection.createChannel()
        : connection.createConfirmChannel());
      channel.on('error', ignore);
      let giveUp;
      const ended = new Promise((resolve) => channel.once('close', (giveUp = resolve)));
      if (self.declares) await declare(channel, self.declares);
      link.channel = channel;
      await subscribe?.(channel, giveUp);
      await ended;
      if (self.bug === 'neverResubscribes') subscribe = undefined;
    } finally {
      link.channel = undefined;
      connection.close().catch(ignore);
    }
  }
  void (async () => {
    for (;;) {
      await serve().catch((error) => console.error(error.message));
      await sleep(retryMs);
    }
  })();
  return link;
}

export async function whenOpen(link) {
  while (!link.channel) await sleep(10);
}

function routesOf({ type, exchange, targets }, { kind }) {
  if (type !== 'default') return [[exchange, type === 'topic' ? `order.${kind}` : kind]];
  return targets.filter(({ kinds }) => kinds.includes(kind)).map(({ queue }) => ['', queue]);
}

/** Sends until the broker confirms. */
export function publisher(plan, self, link) {
  function attempt(exchange, routingKey, body) {
    const content = Buffer.from(
      JSON.stringify(plan.stamp === 'body' ? { ...body, sentAt: Date.now() } : body),
    );
    const options = {
      persistent: true,
      contentType: 'application/json',
      messageId: plan.stamp === 'messageId' ? randomUUID() : undefined,
      headers: { kind: body.kind, ...(plan.keyIn === 'header' && { order: body.id }) },
    };
    return new Promise((resolve, reject) => {
      link.channel.publish(exchange, routingKey, content, options, (error) =>
        error ? reject(error) : resolve(),
      );
      if (self.bug === 'noConfirms') resolve();
    });
  }
  async function sendTo(exchange, routingKey, body) {
    for (;;) {
      try {
        return await attempt(exchange, routingKey, body);
      } catch {
        if (self.bug === 'neverResends') return;
        await sleep(retryMs);
      }
    }
  }
  async function send(body) {
    for (const [exchange, routingKey] of routesOf(self.output, body))
      await sendTo(exchange, routingKey, body);
  }
  return { send, sendTo };
}
