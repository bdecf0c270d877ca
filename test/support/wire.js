import amqp from 'amqplib';
import { unpackBatch } from '#dist/schemas/batch.js';
import { decodeMessage, encode, wireType } from '#dist/schemas/codec.js';
import { exchanges } from '#dist/schemas/routing.js';

export const scope = { system: 'default', systemVersion: '1', run: '' };

export const identity = { ...scope, instance: 'a', incarnation: 'i', components: ['a'] };

export const faultCommand = ({ options, ...fields }) => ({
  ...scope,
  id: `${fields.kind}#1`,
  components: ['app'],
  step: null,
  from: null,
  instance: null,
  queue: null,
  routingKey: null,
  where: null,
  shares: null,
  everyNth: null,
  issuedAtMs: Date.now(),
  salt: '',
  threshold: 1,
  limit: null,
  nth: null,
  leaseMs: 60_000,
  options: {
    delayMs: 0,
    jitterMs: 0,
    clean: false,
    toBroker: true,
    fromBroker: true,
    bytesPerSecond: 0,
    queue: null,
    behind: 0,
    damage: 'bitFlip',
    field: '',
    value: '',
    exchange: null,
    routingKey: null,
    offsetMs: 0,
    ...options,
  },
  ...fields,
});

/** Listens to our four exchanges, and speaks on them. */
export async function wiretap(url) {
  const connection = await amqp.connect(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  const { queue } = await channel.assertQueue('', { exclusive: true });
  for (const exchange of Object.values(exchanges)) {
    await channel.assertExchange(exchange, 'topic');
    await channel.bindQueue(queue, exchange, '#');
  }
  const messages = [];
  await channel.consume(queue, (message) => messages.push(message), { noAck: true });
  const all = (name) =>
    messages
      .filter(({ properties }) => properties.type === wireType(name) && !properties.headers?.junk)
      .map(({ properties, content }) => decodeMessage(properties.type, content).value);
  return {
    channel,
    all,
    /** In order, and each once. */
    rows() {
      const batches = new Map(all('ObservationBatch').map((batch) => [batch.first, batch]));
      return [...batches].sort(([a], [b]) => a - b).flatMap(([, batch]) => unpackBatch(batch));
    },
    send(exchange, rest, name, value) {
      channel.publish(exchanges[exchange], `default.1.${rest}`, encode(name, value), {
        type: wireType(name),
      });
      return channel.waitForConfirms();
    },
    close: () => connection.close(),
  };
}
