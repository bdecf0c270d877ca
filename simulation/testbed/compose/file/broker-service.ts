// Finds what the file's own RabbitMQ service would have loaded, so that our broker can load the same.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, posix, resolve } from 'node:path';
import { opensPort } from '../../../scenario/broker-section.js';
import { type Definitions, definitionsIn } from '../../../scenario/definitions.js';
import type { ComposeModel, Service } from './compose-model.js';
import { dockerfileOf, imageNameOf, textOf } from './service-kinds.js';

export interface BrokerService {
  /** The port on which it takes AMQP. */
  port: number;
  plugins: string[];
  /** Reads them. It throws if a run can't use them. */
  definitions: () => Definitions | undefined;
}

/** These change nothing for a client of AMQP 0-9-1. */
const isForOperators = (plugin: string): boolean =>
  /management|peer_discovery|auth_|web_dispatch|_top$|_tracing$|amqp1_0/.test(plugin);

/** The text of each small file that the service is given, by its path in the container. */
function filesOf(model: ComposeModel, service: Service): Map<string, string> {
  const files = new Map<string, string>();
  const add = (source: string, target: string, depth = 0): void => {
    // Its data is not ours to read.
    if (!existsSync(source) || /\/(mnesia|log)\b|erlang\.cookie|\.ez$/.test(target)) return;
    if (!statSync(source).isDirectory()) {
      if (/\.(json|conf|config)$|enabled_plugins$|\.sh$/.test(target)) files.set(target, textOf(source));
    } else if (depth < 2 && !/^\/(var\/lib|bitnami)\b/.test(target))
      for (const name of readdirSync(source)) add(resolve(source, name), posix.join(target, name), depth + 1);
  };
  for (const [, line = ''] of dockerfileOf(service).matchAll(/^\s*(?:COPY|ADD)\s+(.*)/gim)) {
    const paths = line.split(/[\s[\]",]+/).filter((word) => word !== '' && !word.startsWith('--'));
    const target = paths.pop() ?? '';
    for (const source of paths.map((path) =>
      resolve(service.build?.context ?? '', path.replace(/^\//, '')),
    )) {
      const isIntoFolder = /\/$|\/rabbitmq$/.test(target) && textOf(source) !== '';
      add(source, isIntoFolder ? posix.join(target, basename(source)) : target);
    }
  }
  for (const { type, source, target } of service.volumes) if (type === 'bind' && source) add(source, target);
  for (const [kind, folder] of [
    ['configs', '/'],
    ['secrets', '/run/secrets'],
  ] as const)
    for (const { source, target = source } of service[kind]) {
      const { file, content } = model[kind][source] ?? {};
      files.set(posix.resolve(folder, target), content ?? textOf(file ?? ''));
    }
  return files;
}

export function brokerServiceOf(model: ComposeModel, service: Service): BrokerService {
  const files = filesOf(model, service);
  const textsOf = (pattern: RegExp): string[] =>
    [...files].flatMap(([path, text]) => (pattern.test(path) ? text : []));
  const { environment, entrypoint, command } = service;
  const settings = [
    ...textsOf(/\.(conf|config|sh)$/),
    dockerfileOf(service),
    [...(entrypoint ?? []), ...(command ?? [])].join(' '),
    ...Object.values(environment),
  ]
    .join('\n')
    .replaceAll('\\\n', ' ')
    .replace(/^\s*[#%].*/gm, '');

  const lists = [
    ...textsOf(/enabled_plugins$/).map((text) => text.replace(/%.*/g, '')),
    ...(settings.match(/rabbitmq-plugins\b[^\n;&|]*?\b(enable|set)\b[^\n;&|]*/g) ?? []),
    environment.RABBITMQ_PLUGINS,
    environment.RABBITMQ_ENABLED_PLUGINS,
    imageNameOf(service).includes('delayed') ? 'rabbitmq_delayed_message_exchange' : '',
  ];
  const plugins = new Set(lists.join(' ').match(/\brabbitmq_\w+/g));

  const loaded =
    /(?:load_definitions|definitions\.local\.path|import_definitions)[\s=,"'\\]+([^\s"'\\}]+)/.exec(
      settings,
    )?.[1] ?? environment.RABBITMQ_DEFINITIONS_FILE;
  // Older images load this file without being told to.
  const paths = [loaded, '/etc/rabbitmq/definitions.json'].flatMap((each) => each ?? []);
  const found = paths
    .map((path) =>
      [...files].filter(([name]) => name === path || posix.dirname(name) === path.replace(/\/$/, '')),
    )
    .find(({ length }) => length > 0);
  const port =
    /listeners\.tcp\.\w+\s*=\s*(?:\S*:)?(\d+)/.exec(settings)?.[1] ?? environment.RABBITMQ_NODE_PORT;
  return {
    port: Number(port) || 5672,
    plugins: [...plugins].filter((plugin) => !isForOperators(plugin) && !opensPort(plugin)),
    definitions: () =>
      found
        ?.map(([path, text]) => definitionsIn(text, `${path} of the compose file's broker`))
        .reduce((all, more) => ({
          exchanges: [...all.exchanges, ...more.exchanges],
          queues: [...all.queues, ...more.queues],
          bindings: [...all.bindings, ...more.bindings],
          policies: [...all.policies, ...more.policies],
          parameters: [...all.parameters, ...more.parameters],
        })),
  };
}
