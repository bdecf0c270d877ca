import { existsSync } from 'node:fs';
import { basename, relative, resolve } from 'node:path';
import { InputError } from '../../../base/errors.js';
import { isListening } from '../../../base/local-ports.js';
import { quoted } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { variablePrefixOf } from '../../scenario/dependencies-section.js';
import { readEnvFile, type Variables } from '../../scenario/env-file.js';
import { brokerUrls, isServiceUrl, redirectedBroker, redirectionOf, storeUrls } from './addresses.js';
import type { SystemDraft } from './system-draft.js';

const usualBrokerPort = 5672;
/** Foreman gives its first process this port, and each further one 100 more. */
const firstPort = 5000;

/** Replaces each address that a command spells out. The URL of a store becomes a dependency. */
export function redirectedCommand(
  command: string,
  dependencies: Record<string, Record<string, unknown>>,
): string {
  const isLiteral = (url: string): boolean => !url.includes('$');
  return command
    .replace(brokerUrls, (url) => (isLiteral(url) ? redirectedBroker(url) : url))
    .replace(storeUrls, (url) => {
      if (!isLiteral(url)) return url;
      const [known] = Object.entries(dependencies).find(([, spec]) => spec.url === url) ?? [];
      const name = known ?? `store-${Object.keys(dependencies).length + 1}`;
      dependencies[name] ??= { url };
      return `\${${variablePrefixOf(name)}_URL}`;
    });
}

export const remoteRefusal = (names: readonly string[]): InputError =>
  new InputError(
    `The application uses ${names.join(' and ')} on another host. Each run would write made-up events there. Point it at a local one with --env, or give --allow-remote.`,
  );

/** Has the proxy listen where a program looks for the broker if it is told nothing. False if that can't be done, or has been. */
export async function takeUsualPort({ system, notes }: SystemDraft): Promise<boolean> {
  if (system.listen !== undefined || (await isListening(usualBrokerPort))) return false;
  system.listen = usualBrokerPort;
  notes.push({
    path: ['listen'],
    text: "Not every program takes the broker's port from a variable, so the proxy takes the usual one.",
  });
  return true;
}

/** The shell's own variables count only if they hold the URL of a broker or a store. The rest are other programs' business. */
const inheritedAddresses = (): Variables =>
  Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value = '']) => (isServiceUrl(value) ? [[name, value]] : [])),
  );

/**
 * Drafts the system of these commands, which run in `folder`. Their variables are in `envFile`, or else in the folder's
 * `.env`. As on Heroku, the command named `release` prepares the stores.
 */
export async function systemFromCommands(
  commands: ReadonlyMap<string, string>,
  folder: string,
  { env: envFile, allowRemote }: { env?: string | undefined; allowRemote?: boolean | undefined },
): Promise<SystemDraft> {
  const path = envFile === undefined ? resolve(folder, '.env') : resolve(envFile);
  const hasFile = envFile !== undefined || existsSync(path);
  const variables = hasFile ? readEnvFile(path, 'Check the path') : {};
  const redirection = redirectionOf({ ...inheritedAddresses(), ...variables });
  const { env, dependencies, notes, remote, unproxied } = redirection;
  if (remote.length > 0 && !allowRemote) throw remoteRefusal(remote);
  const components: SystemDraft['system']['components'] = {};
  let setup: string | undefined;
  for (const [index, [name, stated]] of [...commands].entries()) {
    if (name === workloadComponent)
      throw new InputError(`The name ${quoted(name)} stands for the workload. Give that process another.`);
    const command = redirectedCommand(stated, dependencies);
    redirection.hasBroker ||= /\$\{?AMQP_(URL|PORT)/.test(command);
    if (/(^|[\s/])rabbitmq-server(\s|$)/.test(command))
      notes.push({ path: ['components'], text: `${name} is left out, since a run has a broker of its own.` });
    else if (name === 'release') setup = command;
    else {
      const needsPort =
        (name === 'web' || /\$\{?PORT\b/.test(command)) && !('PORT' in { ...process.env, ...variables });
      components[name] = { command, ...(needsPort && { env: { PORT: String(firstPort + 100 * index) } }) };
    }
  }
  if (hasFile)
    notes.push({ path: ['envFile'], text: 'Each run reads this file, so that its secrets stay there.' });
  if (setup !== undefined)
    notes.push({ path: ['setup'], text: 'The release process, which runs before each run.' });
  const draft = {
    system: {
      name: basename(folder).slice(0, 100) || 'application',
      ...(hasFile && { envFile: relative(folder, path) }),
      ...(setup !== undefined && { setup }),
      ...(Object.keys(env).length > 0 && { env }),
      dependencies,
      components,
    },
    notes,
    unproxied,
  };
  if (!redirection.hasBroker) await takeUsualPort(draft);
  return draft;
}
