// Decides the addresses of one run: the ports on the host, and the host names and ports that stand-ins answer at.
import { InputError } from '../../../../base/errors.js';
import { quoted } from '../../../../base/text.js';
import { mayUsePort } from '../../../scenario/compose-references.js';
import type { DependencySpec } from '../../../scenario/dependencies-section.js';
import type { Scenario } from '../../../scenario/scenario.js';
import { hostNamesOf, isOnHostNetwork, portsOf, type Service } from '../file/compose-model.js';
import { storeKindOf } from '../file/service-kinds.js';
import { storeUrl } from '../file/store-url.js';
import type { PortClaims } from './ports.js';
import type { ComposeProject } from './project.js';

/** An address that containers connect to, and what is behind it. */
export interface Route {
  /** The service of the file that it takes the place of. */
  service: string | undefined;
  /** The container that listens there. */
  standIn: string;
  host: string;
  port: number;
  /** The name of the dependency. A route has neither this nor `url` if it leads to the broker. */
  dependency?: string;
  /** Where it leads without the proxy, if that is a service of the file. */
  url?: string;
}

export interface Binding {
  target: number;
  published: number;
}

export interface Layout {
  routes: Route[];
  /** By service, the ports that are published on the host's loopback. */
  bindings: Map<string, Binding[]>;
  /** `system.dependencies`, with a URL for each that is a service. */
  dependencies: Record<string, DependencySpec>;
}

/** It stands in for the broker, and for the dependencies that are no services of the file. */
export const mainStandIn = 'eventsim-broker';
const firstFreePort = 20_000;
const usualPorts = { postgres: 5432, mysql: 3306, redis: 6379, http: undefined, tcp: undefined };

async function claimPublished(
  project: ComposeProject,
  scenario: Scenario,
  claims: PortClaims,
): Promise<Layout['bindings']> {
  const { ports: listed } = project.spec;
  const bindings: Layout['bindings'] = new Map();
  for (const [name, service] of project.services) {
    const own: Binding[] = [];
    bindings.set(name, own);
    for (const { target, published: stated = '', protocol } of isOnHostNetwork(service)
      ? []
      : service.ports) {
      const published = Number.parseInt(stated);
      if (protocol !== 'tcp' || !(published > 0) || listed?.includes(published) === false) continue;
      if (own.some((binding) => binding.published === published)) continue;
      if (await claims.exactly(name, published)) own.push({ target, published });
      else if (mayUsePort(scenario, published))
        throw new InputError(
          `Port ${published}, which the service ${quoted(name)} publishes, is taken, and the run could reach the wrong program there. ` +
            'Stop what listens there, such as your own copy of this stack. If the run does not need that port, list those that it needs in system.compose.ports, or give [] for none.',
        );
    }
  }
  const all = [...bindings.values()].flat();
  const unknown = listed?.find((port) => !all.some(({ published }) => published === port));
  if (unknown !== undefined)
    throw new InputError(`system.compose.ports: No service that the run starts publishes port ${unknown}.`);
  return bindings;
}

function portOf(name: string, { protocol, service: named }: DependencySpec, service: Service): number {
  const [only, ...others] = portsOf(service);
  const port =
    named?.port ??
    storeKindOf(service)?.port ??
    (others.length === 0 ? only : undefined) ??
    usualPorts[protocol];
  if (port !== undefined) return port;
  throw new InputError(
    `system.dependencies.${name}: Add port, since the compose file does not say where this service listens.`,
  );
}

export async function layOut(
  project: ComposeProject,
  scenario: Scenario,
  claims: PortClaims,
): Promise<Layout> {
  const { spec, services, broker } = project;
  const bindings = await claimPublished(project, scenario, claims);
  const main = { standIn: mainStandIn, host: spec.broker ?? mainStandIn };
  const routes: Route[] = [{ ...main, service: spec.broker, port: broker?.port ?? 5672 }];
  const dependencies = { ...scenario.system.dependencies };

  async function routeTo(name: string, service: Service, port: number): Promise<Route & { address: string }> {
    const isOnHost = isOnHostNetwork(service);
    if (isOnHost && !(await claims.exactly(name, port)))
      throw new InputError(
        `Port ${port}, on which the service ${quoted(name)} listens, is taken. Stop what listens there.`,
      );
    const published = isOnHost ? port : await claims.any(name);
    if (!isOnHost) bindings.get(name)?.push({ target: port, published });
    return {
      service: name,
      standIn: `eventsim-for-${name}`,
      host: name,
      port,
      address: `127.0.0.1:${published}`,
    };
  }

  for (const [dependency, stated] of Object.entries(dependencies)) {
    const name = stated.service?.name ?? '';
    const service = services.get(name);
    if (!service) {
      routes.push({ ...main, service: undefined, port: firstFreePort + routes.length, dependency });
      continue;
    }
    const port = portOf(dependency, stated, service);
    if (routes.some((route) => route.service === name && route.port === port))
      throw new InputError(
        `system.dependencies.${dependency}: Another dependency names the same service and port.`,
      );
    const route = await routeTo(name, service, port);
    const url = storeUrl(stated.protocol, service, route.address);
    routes.push({ ...route, dependency, url });
    dependencies[dependency] = { ...stated, url };
  }
  // The stand-in has the service's host names, so it must pass on the service's other ports too.
  for (const [name, service] of services) {
    const taken = routes.flatMap((route) => (route.service === name ? route.port : []));
    for (const port of taken.length > 0 && !isOnHostNetwork(service) ? portsOf(service) : []) {
      if (taken.includes(port)) continue;
      const route = await routeTo(name, service, port);
      routes.push({ ...route, url: `tcp://${route.address}` });
    }
  }
  return { routes, bindings, dependencies };
}

export const hostNamesAt = ({ model }: ComposeProject, { service, host }: Route): string[] =>
  service === undefined ? [host] : hostNamesOf(model, service);
