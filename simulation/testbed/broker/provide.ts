import { basename, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isCluster, urlsIn } from '../../../base/broker-urls.js';
import { InputError } from '../../../base/errors.js';
import { redact } from '../../../base/secrets.js';
import { counted } from '../../../base/text.js';
import type { Settings } from '../../../runtime/settings.js';
import { isPluginFile, needsCluster, pluginNameOf, usualPlugins } from '../../scenario/broker-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { Supervisor } from '../processes/supervisor.js';
import { type Broker, type ClusterSpec, type OwnBroker } from './broker.js';
import { checkPlugins } from './plugins.js';
import { joinCluster } from './cluster/named-cluster.js';
import { startPrivateCluster } from './cluster/private-cluster.js';
import { cachedBin, findConda, installFromConda } from './conda.js';
import { hasContainerEngine, startContainer } from './container.js';
import { findProgram, type Installation, installationAt, pathFolders, pluginsOf } from './installation.js';
import { startPrivateNode } from './single-node.js';
import { borrow } from './standing/borrow.js';
import { ControlClient } from './standing/control-client.js';

export interface Provision {
  settings: Pick<Settings, 'brokerUrl' | 'upstreamUrl' | 'cacheDir'>;
  supervisor: Supervisor;
  signal: AbortSignal;
  say: (line: string) => void;
}

type Wanted = Pick<Scenario, 'system' | 'definitions' | 'folder'>;

export async function provideBroker(provision: Provision, scenario: Wanted): Promise<Broker> {
  const [{ settings, signal, say }, { system, definitions }] = [provision, scenario];
  const { brokerUrl, upstreamUrl } = settings;
  if (brokerUrl === '') return startFor(scenario, provision);
  // With an upstream URL, a running system is on another broker than the one that is named.
  const applicationUrl = (system.isRunning && upstreamUrl) || brokerUrl;
  const isPlain = applicationUrl === brokerUrl && !isCluster(brokerUrl);
  const control = isPlain ? await ControlClient.find(brokerUrl, signal) : undefined;
  if (!control) return useNamed(applicationUrl, system, provision);
  // The queues of a running system are not the run's, even on a private broker.
  if (system.isRunning)
    return {
      ...namedBroker(control.url, say),
      definitions: async () => (await control.ask({ do: 'definitions' })).definitions,
      stop: () => control.close(),
    };
  const borrowed =
    shortfallOf({ plugins: [] }, scenario) ??
    (await borrow(control, definitions?.policies ?? [], say).catch(async (error: unknown) => {
      await control.close();
      throw error;
    }));
  if (typeof borrowed !== 'string') return borrowed;
  await control.close();
  say(`This run does not use ${redact(brokerUrl)}, because ${borrowed}. A Tool there will not see it`);
  return startFor(scenario, provision);
}

/** The plug-ins that the system needs, and that a private broker with these would lack. */
const pluginsBeyond = (enabled: readonly string[], { broker }: Scenario['system']): string[] =>
  (broker.plugins ?? [])
    .map(pluginNameOf)
    .filter((plugin) => !enabled.includes(plugin) && !usualPlugins.includes(plugin));

function clusterSpecOf({ system: { broker }, folder }: Wanted): ClusterSpec | undefined {
  const { nodes = 1, plugins = [], settings = {} } = broker;
  const pluginFiles = plugins.filter(isPluginFile).map((path) => resolve(folder, path));
  return needsCluster(broker) ? { nodes, pluginFiles, settings } : undefined;
}

/** Says why a private broker that is running already won't do for this scenario. Undefined if it will. */
export function shortfallOf(
  broker: Pick<Broker, 'plugins' | 'clusterSpec'>,
  scenario: Wanted,
): string | undefined {
  if (!broker.plugins) return undefined;
  if (!isDeepStrictEqual(broker.clusterSpec, clusterSpecOf(scenario)))
    return 'system.broker asks for other nodes';
  const lacking = pluginsBeyond(broker.plugins, scenario.system);
  return lacking.length > 0 ? `it lacks the plug-in ${lacking.join(' and ')}` : undefined;
}

async function startFor(scenario: Wanted, provision: Provision): Promise<Broker> {
  const [plugins, spec] = [pluginsBeyond([], scenario.system), clusterSpecOf(scenario)];
  if (!spec) return startOwnBroker(provision, plugins);
  // The nodes must be processes of this machine, since they reach each other through its ports.
  const installation = await provideInstallation(provision);
  const available = pluginsOf(installation)?.concat(spec.pluginFiles.map(pluginNameOf));
  checkPlugins(plugins, available, installation.server);
  provision.say(
    `Starting a private RabbitMQ cluster of ${counted(spec.nodes, 'node')}, and one more for EventSim itself`,
  );
  return startPrivateCluster({ ...provision, installation }, spec, plugins);
}

/** The broker that the user named, at which the application is to be found at `url`. */
async function useNamed(url: string, system: Scenario['system'], provision: Provision): Promise<Broker> {
  const { settings, say } = provision;
  if (needsCluster(system.broker))
    say('system.broker is for a private broker, and changes nothing on this one');
  const named = {
    ...namedBroker(url, say),
    lockUrl: settings.brokerUrl,
    monitoringAddress: () => Promise.resolve(settings.brokerUrl),
  };
  if (!isCluster(url)) return named;
  const cluster = await joinCluster(url);
  // The adapters of a running system report where they were told to. Those that we start report past the cluster.
  const monitoring = system.isRunning
    ? undefined
    : await startOwnBroker(provision).catch(async (error: unknown) => {
        await cluster.network.close();
        throw error;
      });
  return {
    ...named,
    cluster,
    namedNodes: urlsIn(url),
    addressForRun: () => Promise.resolve(cluster.shared.url),
    ...(monitoring && { monitoringAddress: () => monitoring.addressForRun() }),
    async stop() {
      await Promise.all([cluster.network.close(), monitoring?.stop()]);
    },
  };
}

function namedBroker(url: string, say: Provision['say']): Broker {
  return {
    description: urlsIn(url).map(redact).join(', '),
    lockUrl: url,
    addressForRun: () => Promise.resolve(url),
    setPolicies(policies) {
      if (policies.length > 0)
        say(
          'The policies of system.definitions are taken to be on this broker already: AMQP cannot set them',
        );
      return Promise.resolve();
    },
    definitions: () => Promise.resolve(undefined),
    stop: () => Promise.resolve(),
  };
}

export const findInstallation = (cacheDir: string): Installation | undefined =>
  [...pathFolders(), cachedBin(cacheDir)].map(installationAt).find(Boolean);

/** An installed RabbitMQ. If there is none, it installs one from conda-forge. */
async function provideInstallation({ settings, supervisor, signal, say }: Provision): Promise<Installation> {
  const conda = findInstallation(settings.cacheDir) ? undefined : findConda();
  if (conda) {
    say(
      `Installing RabbitMQ from conda-forge into ${settings.cacheDir}, with ${basename(conda)}. This happens once`,
    );
    await installFromConda(conda, settings.cacheDir, supervisor, signal);
  }
  const installation = findInstallation(settings.cacheDir);
  if (installation) return installation;
  throw new InputError(
    `There is no RabbitMQ to run on. Install it with this command, or name a running one with --broker:\n\n  ${installCommand()}`,
  );
}

/** From an installed RabbitMQ, else in a container, else from conda-forge. */
export async function startOwnBroker(
  provision: Provision,
  plugins: readonly string[] = [],
): Promise<OwnBroker> {
  const { settings, supervisor, signal, say } = provision;
  if (!findInstallation(settings.cacheDir) && (await hasContainerEngine())) {
    say('Starting RabbitMQ in a container');
    return startContainer(supervisor, signal, plugins);
  }
  const installation = await provideInstallation(provision);
  checkPlugins(plugins, pluginsOf(installation), installation.server);
  say('Starting a private RabbitMQ');
  return startPrivateNode(installation, supervisor, signal, { plugins });
}

function installCommand(): string {
  if (process.platform === 'darwin') return 'brew install rabbitmq';
  return `sudo ${findProgram('dnf') ? 'dnf' : 'apt-get'} install rabbitmq-server`;
}
