import { relative, resolve, basename, dirname } from 'node:path';
import { existsSync } from 'node:fs';
import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { brokerServiceOf } from '../../testbed/compose/file/broker-service.js';
import { findComposeCli, readCompose } from '../../testbed/compose/file/compose-cli.js';
import { type ComposeModel, restartsItself, type Service } from '../../testbed/compose/file/compose-model.js';
import { neededServices } from '../../testbed/compose/file/needed-services.js';
import { type Role, rolesIn } from './compose-roles.js';
import type { Note, SystemDraft } from './system-draft.js';

/** Compose reads the override beside a file of the usual name, unless it is told which files to read. */
function withOverride(path: string): string[] {
  const [, stem] = /^((?:docker-)?compose)\.ya?ml$/.exec(basename(path)) ?? [];
  const overrides =
    stem === undefined ? [] : ['yaml', 'yml'].map((end) => resolve(dirname(path), `${stem}.override.${end}`));
  return [path, ...overrides.filter((each) => existsSync(each)).slice(0, 1)];
}

/** Docker waits this long before the first restart of a container. */
const firstRestartDelay = '100ms';

const instancesOf = ({ deploy, scale }: Service): number => deploy?.replicas ?? scale ?? 1;

function componentOf(name: string, service: Service, notes: Note[]): Record<string, unknown> {
  const instances = instancesOf(service);
  const restart = restartsItself(service)
    ? (service.deploy?.restart_policy?.delay ?? firstRestartDelay)
    : undefined;
  if (restart !== undefined)
    notes.push({
      path: ['components', name, 'restart'],
      text: 'The compose file has the engine restart it.',
    });
  return { service: name, ...(instances > 1 && { instances }), ...(restart !== undefined && { restart }) };
}

/** A dependency's name begins its variables' names, so it has fewer letters to choose from than a service's. */
const dependencyNameOf = (service: string): string =>
  service
    .replace(/[^\w-]/g, '-')
    .replace(/^(?![a-z])|^(?=(amqp|eventsim)$)/i, 'store-')
    .slice(0, 40);

function brokerOf(model: ComposeModel, names: string[], notes: Note[]): string | undefined {
  const users = (name: string): number =>
    Object.keys(model.services).filter((other) => neededServices(model, [other], undefined).includes(name))
      .length;
  const [broker, ...others] = names.toSorted((a, b) => users(b) - users(a));
  const service = model.services[broker ?? ''];
  if (!service) {
    const text =
      "No service is a RabbitMQ, so each AMQP URL in the services' variables is pointed at the run's broker.";
    notes.push({ path: ['compose'], text, isGuess: true });
    return undefined;
  }
  const { plugins, definitions } = brokerServiceOf(model, service);
  const kept = [
    definitions() && 'its definitions',
    plugins.length > 0 && `its plug-ins (${plugins.join(', ')})`,
  ].filter(Boolean);
  const sentences = [
    `The run's own broker takes this service's place${kept.length > 0 ? `, with ${kept.join(' and ')}` : ''}.`,
    ...(others.length > 0
      ? [`The file also has the RabbitMQ ${others.join(' and ')}, and a run has only one broker.`]
      : []),
  ];
  notes.push({ path: ['compose', 'broker'], text: sentences.join(' '), isGuess: others.length > 0 });
  return broker;
}

/** Drafts the `system` of a scenario in `folder` from a compose file. It starts nothing, and needs no container engine. */
export async function systemFromCompose(path: string, folder: string): Promise<SystemDraft> {
  const paths = withOverride(resolve(path));
  const model = await readCompose(await findComposeCli(), paths);
  const roles = rolesIn(model);
  const named = <Kind extends Role['kind']>(kind: Kind): [string, Extract<Role, { kind: Kind }>][] =>
    [...roles].filter((entry): entry is [string, Extract<Role, { kind: Kind }>] => entry[1].kind === kind);
  const notes: Note[] = [];
  const broker = brokerOf(
    model,
    named('broker').map(([name]) => name),
    notes,
  );

  const components: SystemDraft['system']['components'] = {};
  for (const [name, { service, reason, isGuess }] of named('application')) {
    notes.push({ path: ['components', name], text: reason, isGuess });
    components[name] = componentOf(name, service, notes);
  }
  if (Object.keys(components).length === 0)
    throw new InputError(
      `${path} has no service that looks like your application, but only ${[...roles.keys()].map((name) => quoted(name)).join(', ') || 'other keys'}. If its programs run on the host, name their commands or a Procfile instead.`,
    );

  const dependencies: NonNullable<SystemDraft['system']['dependencies']> = {};
  for (const [name, { store }] of named('store')) {
    const key = dependencyNameOf(name);
    const isRead = store.protocol !== 'tcp';
    dependencies[key] = { service: name, protocol: store.protocol };
    const text = `Its image is ${store.title}. Each run starts it empty${isRead ? '' : ', and passes its bytes without reading them'}.`;
    notes.push({ path: ['dependencies', key], text });
  }

  const first = [...Object.keys(components), ...named('store').map(([name]) => name)];
  // No service waits for a migration that only depends on its store, but the application needs it all the same.
  const start = named('setup').flatMap(([name]) =>
    neededServices(model, first, broker).includes(name) ? [] : name,
  );
  if (start.length > 0)
    notes.push({
      path: ['compose', 'start'],
      text: 'By their names or images, these prepare a store.',
      isGuess: true,
    });
  const started = neededServices(model, [...first, ...start], broker);
  for (const [name, role] of [...named('setup'), ...named('other')]) {
    const fate = started.includes(name) ? 'is started with each run, and not observed' : 'is not started';
    notes.push({ path: ['compose'], text: `${name} ${fate}: ${role.reason}.` });
  }

  const files = paths.map((each) => relative(resolve(folder), each));
  const compose = {
    file: files.length > 1 ? files : files[0],
    ...(broker !== undefined && { broker }),
    ...(start.length > 0 && { start }),
  };
  const hasStores = Object.keys(dependencies).length > 0;
  return { system: { name: model.name, compose, ...(hasStores && { dependencies }), components }, notes };
}
