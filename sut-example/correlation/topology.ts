import type { Channel } from 'amqplib';

/** Each component, with the components whose output it consumes. */
export const inputs = {
  Receiver: [],
  XStdDev: ['Receiver'],
  YCurrency: ['Receiver'],
  YStdDev: ['YCurrency'],
  DevProd: ['XStdDev', 'YStdDev'],
  Dev: ['YCurrency'],
  Compare: ['DevProd', 'Dev'],
  DBRec: ['Receiver'],
  Cov: ['DBRec'],
  Corr: ['Compare', 'Cov'],
  Output: ['Corr'],
} as const;

export type Name = keyof typeof inputs;

export function componentNamed(text: string): Name {
  if (Object.hasOwn(inputs, text)) return text as Name;
  throw new Error(`Name one of ${Object.keys(inputs).join(', ')}`);
}

/**
 * Each component publishes to this exchange with its own name as the routing key, and consumes a queue named after
 * it.
 */
export const exchange = 'correlation';
export const queueOf = (name: Name): string => `correlation.${name}`;

export async function declare(channel: Channel, name: Name): Promise<void> {
  await channel.assertExchange(exchange, 'direct');
  await channel.assertQueue(queueOf(name));
  for (const input of inputs[name]) await channel.bindQueue(queueOf(name), exchange, input);
}
