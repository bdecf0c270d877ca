import { basename } from 'node:path';
import { z } from 'zod';
import { addProblem, listOf, mapping, text } from '../../base/files/yaml-fields.js';
import { parseDuration } from '../../base/units.js';

/** Every private broker has these. */
export const usualPlugins = ['rabbitmq_management', 'rabbitmq_consistent_hash_exchange'];

/** Whether the plug-in listens on a port of its own, which by default is open to every host. */
export const opensPort = (plugin: string): boolean =>
  /^rabbitmq_(web_)?(mqtt|stomp|stream|amqp$)|prometheus/.test(plugin);

export const isPluginFile = (plugin: string): boolean => plugin.endsWith('.ez');

/** A plug-in's file is called NAME-VERSION.ez. */
export const pluginNameOf = (plugin: string): string =>
  isPluginFile(plugin) ? basename(plugin, '.ez').replace(/-.*/s, '') : plugin;

const plugin = text.pipe(
  z
    .string()
    .refine(
      (entry) => /^[a-z][a-z\d_]*$/.test(pluginNameOf(entry)),
      'Expected the name of a plug-in, such as rabbitmq_shovel, or the path of its .ez file.',
    )
    .refine(
      (entry) => !opensPort(pluginNameOf(entry)),
      'This plug-in opens a port of its own, and a private broker has none but its AMQP port. Run such a broker yourself, and name it with --broker.',
    ),
);

/** These say where a node listens and logs, whom it lets in, and which hosts it turns to. The run decides all that. */
const reservedKey =
  /^(listeners|management|distribution|cluster_formation|log|default_(user|users|pass|vhost|permissions)|loopback_users|auth_\w+|load_definitions|definitions|ssl_options|proxy_protocol)(\.|$)/;

/** The settings that may also be written as a duration, each with the milliseconds of RabbitMQ's unit for it. */
const unitsMs = new Map([
  ['consumer_timeout', 1],
  ['net_ticktime', 1000],
  ['heartbeat', 1000],
]);

function inOwnUnit(key: string, value: string): string {
  const [unitMs, ms] = [unitsMs.get(key), parseDuration(value)];
  return unitMs && ms && !/^\d+$/.test(value) ? String(Math.ceil(ms / unitMs)) : value;
}

/** The lines of a rabbitmq.conf. RabbitMQ checks the names and the values itself, when it starts. */
const settings = z.record(z.string(), text).transform((stated, context) => {
  for (const [key, value] of Object.entries(stated)) {
    if (!/^[a-z][\w.-]*$/.test(key))
      addProblem(context, 'Expected a key of rabbitmq.conf, such as consumer_timeout.', [key]);
    else if (reservedKey.test(key))
      addProblem(context, 'EventSim sets this itself on a private broker.', [key]);
    else if (!/^[^\p{Cc}#]+$/u.test(value))
      addProblem(context, 'Expected one line of text, with no #.', [key]);
  }
  return Object.fromEntries(Object.entries(stated).map(([key, value]) => [key, inOwnUnit(key, value)]));
});

export const brokerSection = mapping({
  nodes: z.int().min(1, 'It must be from 1 to 7.').max(7, 'It must be from 1 to 7.').optional(),
  plugins: listOf(plugin).optional(),
  settings: settings.optional(),
}).default({});

export type BrokerSpec = z.output<typeof brokerSection>;

/** Whether the application gets nodes of its own, apart from the one that carries EventSim's messages. */
export const needsCluster = ({ nodes, settings: own, plugins = [] }: BrokerSpec): boolean =>
  nodes !== undefined || own !== undefined || plugins.some(isPluginFile);
