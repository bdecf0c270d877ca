import { basename } from 'node:path';
import { InputError } from '../../../base/errors.js';
import { redact } from '../../../base/secrets.js';
import type { Settings } from '../../../runtime/settings.js';
import type { Supervisor } from '../processes/supervisor.js';
import type { Broker, OwnBroker } from './broker.js';
import { cachedBin, findConda, installFromConda } from './conda.js';
import { hasContainerEngine, startContainer } from './container.js';
import { findProgram, type Installation, installationAt, pathFolders } from './installation.js';
import { startPrivateNode } from './private-node.js';

export interface Provision {
  settings: Pick<Settings, 'brokerUrl' | 'cacheDir'>;
  supervisor: Supervisor;
  signal: AbortSignal;
  say: (line: string) => void;
}

export async function provideBroker(provision: Provision): Promise<Broker> {
  const url = provision.settings.brokerUrl;
  if (url === '') return startOwnBroker(provision);
  return {
    description: redact(url),
    addressForRun: () => Promise.resolve(url),
    setPolicies(policies) {
      if (policies.length > 0)
        provision.say(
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
export async function startOwnBroker({ settings, supervisor, signal, say }: Provision): Promise<OwnBroker> {
  const installed = (): Installation | undefined => findInstallation(settings.cacheDir);

  if (!installed()) {
    if (await hasContainerEngine()) {
      say('Starting RabbitMQ in a container');
      return startContainer();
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
  say('Starting a private RabbitMQ');
  return startPrivateNode(installation, supervisor, signal);
}

function installCommand(): string {
  if (process.platform === 'darwin') return 'brew install rabbitmq';
  return `sudo ${findProgram('dnf') ? 'dnf' : 'apt-get'} install rabbitmq-server`;
}
