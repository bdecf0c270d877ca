import type { ChannelModel } from 'amqplib';
import { withTimeout } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import type { Definitions } from '../../scenario/definitions.js';

const timeoutMs = 120_000;

/** Over AMQP, so that it needs no management plug-in. */
export async function importDefinitions(
  { exchanges, queues, bindings }: Definitions,
  connection: ChannelModel,
): Promise<void> {
  async function declare(): Promise<void> {
    const channel = (await connection.createChannel()).on('error', () => {});
    for (const { name, type, durable, internal, auto_delete: autoDelete, arguments: extra } of exchanges) {
      if (name !== '' && !name.startsWith('amq.'))
        await channel.assertExchange(name, type, { durable, internal, autoDelete, arguments: extra });
    }
    for (const { name, type, durable, auto_delete: autoDelete, arguments: extra } of queues) {
      const typed = type === undefined || type === 'classic' ? extra : { 'x-queue-type': type, ...extra };
      await channel.assertQueue(name, { durable, autoDelete, arguments: typed });
    }
    for (const {
      source,
      destination,
      destination_type: type,
      routing_key: key,
      arguments: extra,
    } of bindings) {
      if (source !== '')
        await channel[type === 'queue' ? 'bindQueue' : 'bindExchange'](destination, source, key, extra);
    }
    await channel.close();
  }

  await withTimeout(declare(), timeoutMs, 'It').catch((error: unknown) => {
    throw new InputError(`system.definitions could not be imported: ${messageOf(error)}`);
  });
}
