import type { TimedBinding } from './route-walk.js';

export const directReplyTo = 'amq.rabbitmq.reply-to';

/**
 * The queue to which the default exchange sends this routing key. All direct reply-to addresses count as one queue.
 */
export const queueNamed = (routingKey: string): string =>
  routingKey.startsWith(directReplyTo) ? directReplyTo : routingKey;

/** RabbitMQ binds every queue to the default exchange, with the queue's name as the routing key. */
export const defaultBinding = (routingKey: string, target: string): TimedBinding => ({
  exchange: '',
  routingKey,
  condition: '',
  target,
  isToQueue: true,
  presence: () => 'yes',
});
