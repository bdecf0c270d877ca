// The environment variables that tell a command where the broker and the dependencies are.
import { dependencyAddress } from '../../../base/dependency-url.js';
import { type DependencySpec, variablePrefixOf, withVariables } from '../../scenario/dependencies-section.js';

type Env = Record<string, string>;

export function brokerVariables(url: string): Env {
  const { hostname, port, protocol } = new URL(url);
  return { AMQP_URL: url, AMQP_HOST: hostname, AMQP_PORT: port || (protocol === 'amqps:' ? '5671' : '5672') };
}

/** For a client that takes a list of nodes, as URLs or as `host:port`. A broker that is no cluster is a list of one. */
export function nodeVariables(urls: readonly string[]): Env {
  const addresses = urls.map(brokerVariables).map(({ AMQP_HOST, AMQP_PORT }) => `${AMQP_HOST}:${AMQP_PORT}`);
  return { AMQP_URLS: urls.join(), AMQP_NODES: addresses.join() };
}

/** The dependency's own URL, which may be the broker's. */
export const urlOf = ({ url }: DependencySpec, brokerUrl: string): string =>
  withVariables(url, brokerVariables(brokerUrl));

/** `url` is the dependency's own, or one that leads through the proxy. */
export function dependencyVariables(name: string, { env }: DependencySpec, url: string): Env {
  const [prefix, { host, port }] = [variablePrefixOf(name), dependencyAddress(url)];
  return {
    [`${prefix}_URL`]: url,
    [`${prefix}_HOST`]: host,
    [`${prefix}_PORT`]: String(port),
    ...Object.fromEntries(env.map((variable) => [variable, url])),
  };
}

/** The variables of commands that are no component, such as `setup` and `effects`. They lead straight to each dependency. */
export const directVariables = (dependencies: Record<string, DependencySpec>, brokerUrl: string): Env =>
  Object.fromEntries(
    Object.entries(dependencies).flatMap(([name, spec]) =>
      Object.entries(dependencyVariables(name, spec, urlOf(spec, brokerUrl))),
    ),
  );
