import { z } from 'zod';
import { listOf, mapping, text } from '../../base/files/yaml-fields.js';

/** Every private broker has these. */
export const usualPlugins = ['rabbitmq_management', 'rabbitmq_consistent_hash_exchange'];

/** Whether the plug-in listens on a port of its own, which by default is open to every host. */
export const opensPort = (plugin: string): boolean =>
  /^rabbitmq_(web_)?(mqtt|stomp|stream|amqp$)|prometheus/.test(plugin);

const plugin = text.pipe(
  z
    .string()
    .regex(/^[a-z][a-z\d_]*$/, 'Expected the name of a plug-in, such as rabbitmq_shovel.')
    .refine(
      (name) => !opensPort(name),
      'This plug-in opens a port of its own, and a private broker has none but its AMQP port. Run such a broker yourself, and name it with --broker.',
    ),
);

export const brokerSection = mapping({ plugins: listOf(plugin).optional() }).default({});
