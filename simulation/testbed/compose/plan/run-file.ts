// Makes the compose file of one run from the user's. Everything in it that has a name outside the project gets a new one.
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ComponentSpec } from '../../../scenario/system-section.js';
import { type ComposeModel, hostNamesOf, isOnHostNetwork, type Service } from '../file/compose-model.js';
import { storeKindOf } from '../file/service-kinds.js';
import { standInArguments } from '../stand-in/stand-in.js';
import { environmentOf } from './environment.js';
import { hostNamesAt, type Layout, mainStandIn, type Route } from './layout.js';
import { type FolderCopy, Mounts } from './mounts.js';
import type { ComposeProject } from './project.js';

export interface Instance {
  /** The component's name. */
  name: string;
  instance: string;
  spec: ComponentSpec;
}

/** One container of the run that is no stand-in. */
export interface Member {
  /** Its service in the run's file. Only the first instance of a component keeps the name that the user's file has. */
  container: string;
  /** Its service in the user's file. */
  name: string;
  service: Service;
  instance: Instance | undefined;
}

export interface RunFileSource {
  project: ComposeProject;
  layout: Layout;
  members: readonly Member[];
  /** `system.env` */
  env: Record<string, string>;
  scratch: string;
  /** A temporary folder. */
  folder: string;
  listen: (member: Member, route: Route) => Promise<number>;
}

/** The run does these itself, or they would tie its containers to the user's own: a router finds containers by their labels. */
const droppedKeys = [
  'build',
  'container_name',
  'depends_on',
  'develop',
  'external_links',
  'labels',
  'label_file',
  'links',
  'mac_address',
  'profiles',
  'pull_policy',
  'scale',
  'env_file',
  'post_start',
  'pre_stop',
];
/** The engine's own logs would keep the output with its secrets, and a log driver might send it elsewhere. */
const unmanaged = { restart: 'no', logging: { driver: 'none' }, healthcheck: { disable: true } };
/** An engine publishes no port of a container that is only on internal networks. */
const publishingNetwork = 'eventsim-published';

export function membersOf({ services }: ComposeProject, instances: readonly Instance[]): Member[] {
  return [...services].flatMap(([name, service]): Member[] => {
    const own = instances.filter(({ spec }) => spec.service === name);
    return (own.length > 0 ? own : [undefined]).map((instance, index) => ({
      container: index === 0 ? name : `${name}-eventsim-${index + 1}`,
      name,
      service,
      instance,
    }));
  });
}

const hasOwnNetwork = ({ network_mode: mode = 'bridge' }: Service): boolean =>
  /^(bridge|default)$/.test(mode);

const networksOf = (service: Service): string[] =>
  hasOwnNetwork(service) ? Object.keys(service.network_mode ? { default: null } : service.networks) : [];

const joined = (networks: string[], aliases: string[]): Record<string, object> =>
  Object.fromEntries(networks.map((network) => [network, { aliases }]));

function standInsOf({ project, layout: { routes }, members }: RunFileSource): [string, object][] {
  const everywhere = [...new Set(members.flatMap(({ service }) => networksOf(service)))];
  return [...new Map(routes.map((route) => [route.standIn, route]))].flatMap(
    ([name, route]): [string, object][] => {
      const own = routes.filter(({ standIn }) => standIn === name);
      const replaced = project.services.get(route.service ?? '');
      const networks =
        name === mainStandIn || !replaced || isOnHostNetwork(replaced) ? everywhere : networksOf(replaced);
      const standIn = {
        ...unmanaged,
        image: project.standIn.image,
        entrypoint: [...project.standIn.node, ...standInArguments(own.map(({ port }) => port))],
        command: [],
        user: '0',
        stdin_open: true,
        networks: joined(networks, [...new Set(own.flatMap((each) => hostNamesAt(project, each)))]),
      };
      return networks.length > 0 ? [[name, standIn]] : [];
    },
  );
}

/** Compose puts a secret's text into a container only when compose starts it, so each becomes a file. */
function asFiles(contents: ComposeModel['secrets'], folder: string, kind: string): object {
  const files = Object.entries(contents).flatMap(
    ([name, { file, content, environment }]): [string, object][] => {
      const text = content ?? process.env[environment ?? ''];
      const path = file ?? join(folder, `${kind}-${encodeURIComponent(name)}`);
      if (file === undefined) writeFileSync(path, text ?? '', { mode: 0o444 });
      return [[name, { file: path }]];
    },
  );
  return Object.fromEntries(files);
}

async function serviceOf(member: Member, source: RunFileSource, mounts: Mounts): Promise<object> {
  const { project, layout, scratch } = source;
  const { container, name, service, instance } = member;
  const stated = instance ? { ...source.env, ...instance.spec.env } : {};
  const hasScratch = Object.values(stated).some((value) => value.includes('${EVENTSIM_SCRATCH}'));
  const ours = {
    ...(instance && { EVENTSIM_COMPONENT: instance.name, EVENTSIM_INSTANCE: instance.instance }),
    ...(hasScratch && { EVENTSIM_SCRATCH: scratch }),
  };
  // The container's user is seldom the one who runs us.
  if (hasScratch) chmodSync(scratch, 0o777);
  const isReplaced = layout.routes.some((route) => route.service === name);
  const bindings = (container === name && layout.bindings.get(name)) || [];
  const networks = networksOf(service);
  const isCutOff =
    networks.length > 0 && networks.every((network) => project.model.networks[network]?.internal);
  const isStore = isReplaced || storeKindOf(service) !== undefined;
  const dataPaths = isStore ? [service.environment.PGDATA ?? []].flat() : undefined;
  const listen = (route: Route): Promise<number> => source.listen(member, route);
  // A dependency's own variables may name the address that it listens on, which is not to be redirected.
  const others = { ...layout, routes: layout.routes.filter((route) => route.service !== name) };
  return {
    ...Object.fromEntries(Object.entries(service).filter(([key]) => !droppedKeys.includes(key))),
    ...unmanaged,
    ...(isReplaced && { hostname: undefined }),
    deploy: { resources: service.deploy?.resources },
    environment: await environmentOf(service, { stated, ours }, { project, layout: others, listen }),
    network_mode: hasOwnNetwork(service) ? undefined : service.network_mode,
    networks: hasOwnNetwork(service)
      ? {
          ...joined(networks, isReplaced ? [] : hostNamesOf(project.model, name)),
          ...(isReplaced && isCutOff && { [publishingNetwork]: {} }),
        }
      : undefined,
    ports: bindings.map(({ target, published }) => ({
      target,
      published: String(published),
      host_ip: '127.0.0.1',
    })),
    volumes: [
      ...mounts.replace(container, service.volumes, dataPaths),
      ...(hasScratch ? [{ type: 'bind', source: scratch, target: scratch }] : []),
    ],
  };
}

export async function runFileOf(source: RunFileSource): Promise<{ file: object; copies: FolderCopy[] }> {
  const { project, members, folder } = source;
  const { model } = project;
  const mounts = new Mounts(
    folder,
    members.flatMap(({ service }) => service.volumes),
  );
  const services = standInsOf(source);
  for (const member of members) services.push([member.container, await serviceOf(member, source, mounts)]);
  const networks = Object.entries(model.networks).map(([name, network]): [string, object] => [
    name,
    { internal: network?.internal },
  ]);
  const file = {
    services: Object.fromEntries(services),
    // Compose makes only those that a service uses.
    networks: { default: {}, [publishingNetwork]: {}, ...Object.fromEntries(networks) },
    volumes: Object.fromEntries([...mounts.volumes].map((name) => [name, {}])),
    configs: asFiles(model.configs, folder, 'config'),
    secrets: asFiles(model.secrets, folder, 'secret'),
  };
  return { file, copies: mounts.copies };
}
