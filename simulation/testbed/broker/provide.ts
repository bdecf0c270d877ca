import { basename } from 'node:path';
import { InputError } from '../../../base/errors.js';
import { redact } from '../../../base/secrets.js';
import type { Settings } from '../../../runtime/settings.js';
import { usualPlugins } from '../../scenario/broker-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { Supervisor } from '../processes/supervisor.js';
import { type Broker, checkPlugins, type OwnBroker } from './broker.js';
import { cachedBin, findConda, installFromConda } from './conda.js';
import { hasContainerEngine, startContainer } from './container.js';
import { findProgram, type Installation, installationAt, pathFolders, pluginsOf } from './installation.js';
import { startPrivateNode } from './private-node.js';
import { borrow } from './standing/borrow.js';
import { ControlClient } from './standing/control-client.js';

export interface Provision {
  settings: Pick<Settings, 'brokerUrl' | 'upstreamUrl' | 'cacheDir'>;
  supervisor: Supervisor;
  signal: AbortSignal;
  say: (line: string) => void;
}

export async function provideBroker(
  provision: Provision,
  { system, definitions }: Pick<Scenario, 'system' | 'definitions'>,
): Promise<Broker> {
  const { settings, signal, say } = provision;
  const plugins = pluginsBeyond([], system);
  if (settings.brokerUrl === '') return startOwnBroker(provision, plugins);
  // With an upstream URL, a running system is on another broker than the one that is named.
  const isElsewhere = system.isRunning && settings.upstreamUrl !== '';
  const control = isElsewhere ? undefined : await ControlClient.find(settings.brokerUrl, signal);
  if (!control) return namedBroker(settings.brokerUrl, say);
  // The queues of a running system are not the run's, even on a private broker.
  if (system.isRunning)
    return {
      ...namedBroker(control.url, say),
      definitions: async () => (await control.ask({ do: 'definitions' })).definitions,
      stop: () => control.close(),
    };
  const borrowed =
    plugins.length > 0
      ? `it lacks the plug-in ${plugins.join(' and ')}`
      : await borrow(control, definitions?.policies ?? [], say).catch(async (error: unknown) => {
          await control.close();
          throw error;
        });
  if (typeof borrowed !== 'string') return borrowed;
  await control.close();
  say(
    `This run does not use ${redact(settings.brokerUrl)}, because ${borrowed}. A Tool there will not see it`,
  );
  return startOwnBroker(provision, plugins);
}

/** The plug-ins that the system needs, and that a private broker with these would lack. */
export const pluginsBeyond = (enabled: readonly string[], { broker }: Scenario['system']): string[] =>
  (broker.plugins ?? []).filter((plugin) => !enabled.includes(plugin) && !usualPlugins.includes(plugin));

function namedBroker(url: string, say: Provision['say']): Broker {
  return {
    description: redact(url),
    isShared: true,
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

/** From an installed RabbitMQ, else in a container, else from conda-forge. */
export async function startOwnBroker(
  { settings, supervisor, signal, say }: Provision,
  plugins: readonly string[] = [],
): Promise<OwnBroker> {
  const installed = (): Installation | undefined => findInstallation(settings.cacheDir);

  if (!installed()) {
    if (await hasContainerEngine()) {
      say('Starting RabbitMQ in a container');
      return startContainer(supervisor, signal, plugins);
    }
    const conda = findConda();
    if (conda) {
      say(
        `Installing RabbitMQ from conda-forge into ${settings.cacheDir}, with ${basename(conda)}. This happens once`,
      );
      await installFromConda(conda, settings.cacheDir, supervisor, signal);
    }
  }
  const installation = installed();
  if (!installation) {
    throw new InputError(
      `There is no RabbitMQ to run on. Install it with this command, or name a running one with --broker:\n\n  ${installCommand()}`,
    );
  }
  checkPlugins(plugins, pluginsOf(installation), installation.server);
  say('Starting a private RabbitMQ');
  return startPrivateNode(installation, supervisor, signal, { plugins });
}

function installCommand(): string {
  if (process.platform === 'darwin') return 'brew install rabbitmq';
  return `sudo ${findProgram('dnf') ? 'dnf' : 'apt-get'} install rabbitmq-server`;
}
