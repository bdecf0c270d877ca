import { dependencyAddress, throughProxy } from '../../../../base/dependency-url.js';
import { withVariables } from '../../../scenario/dependencies-section.js';
import { brokerVariables, dependencyVariables, urlOf } from '../../processes/variables.js';
import { isOnHostNetwork, type Service } from '../file/compose-model.js';
import { hostNamesAt, type Layout, type Route } from './layout.js';
import type { ComposeProject } from './project.js';
import { redirected } from './redirect.js';

type Env = Record<string, string>;

export interface EnvironmentSource {
  project: ComposeProject;
  layout: Layout;
  /** Opens a port on the host's loopback that leads where the route does. */
  listen: (route: Route) => Promise<number>;
}

/** What the scenario adds to an instance's variables. `${NAME}` in `stated` is expanded, and `ours` are set as they are. */
export interface Additions {
  stated: Env;
  ours: Env;
}

const loopback = ['localhost', '127.0.0.1', '0.0.0.0', '[::1]'];
const hostGateways = [
  'host.docker.internal',
  'host.containers.internal',
  'gateway.docker.internal',
  '172.17.0.1',
];
const schemes = {
  postgres: /^postgres/,
  mysql: /^(mysql|mariadb)/,
  redis: /^redis$/,
  http: undefined,
  tcp: undefined,
};
const anyBrokerUrl = /\b(?:py)?amqps?:\/\/(?:[^\s/]*@)?([\w.-]+)(?::(\d+))?/g;

/** The variables of one container: the file's own, with every address of the broker or a dependency leading to the run's. */
export async function environmentOf(
  service: Service,
  { stated, ours }: Additions,
  { project, layout, listen }: EnvironmentSource,
): Promise<Service['environment']> {
  const isOnHost = isOnHostNetwork(service);
  let environment = service.environment;
  const [known, set]: [Env, Env] = [{ ...ours }, {}];
  for (const route of layout.routes) {
    const spec = layout.dependencies[route.dependency ?? ''];
    if (!spec && route.url !== undefined) continue;
    const to = isOnHost ? { host: '127.0.0.1', port: await listen(route) } : route;
    const published = (project.model.services[route.service ?? '']?.ports ?? []).flatMap((each) =>
      each.target === route.port ? Number(each.published) : [],
    );
    const hosts = [...hostGateways, ...(isOnHost ? [...loopback, ...hostNamesAt(project, route)] : [])];
    const ports = route.service === undefined && spec ? [] : [route.port, ...published];
    if (spec) {
      const url = urlOf(spec, known.AMQP_URL ?? '');
      const own = throughProxy(url, to.port, to.host);
      if (!spec.service) ports.push(dependencyAddress(url).port);
      Object.assign(known, dependencyVariables(route.dependency ?? '', spec, own));
      for (const name of spec.env) set[name] = own;
    } else {
      Object.assign(known, brokerVariables(`amqp://guest:guest@${to.host}:${to.port}`));
      const names = isOnHost ? [] : hostNamesAt(project, route);
      // A run has one broker, so any other in an AMQP URL is one that the application must not reach.
      for (const [, host = '', port = '5672'] of Object.values(environment).join(' ').matchAll(anyBrokerUrl))
        if (!names.includes(host)) environment = withBrokerAt(environment, host, Number(port), to);
      if (route.service === undefined && !('AMQP_URL' in environment)) set.AMQP_URL = known.AMQP_URL ?? '';
    }
    environment = redirected(environment, { hosts, ports, scheme: spec && schemes[spec.protocol], to });
  }
  const users = Object.entries(stated).map(([name, value]): [string, string] => [
    name,
    withVariables(value, known),
  ]);
  return { ...environment, ...set, ...Object.fromEntries(users), ...ours };
}

function withBrokerAt(
  environment: Service['environment'],
  host: string,
  port: number,
  to: Pick<Route, 'host' | 'port'>,
): Service['environment'] {
  // The stand-in speaks no TLS.
  const plain = Object.entries(environment).map(([name, value]): [string, string | null] => [
    name,
    value && value.replace(/\bamqps:\/\//g, 'amqp://'),
  ]);
  return redirected(Object.fromEntries(plain), { hosts: [host], ports: [port], scheme: /amqp$/, to });
}
