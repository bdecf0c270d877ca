import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError } from '../../base/errors.js';

/** The files that describe an application to other tools, and from which `discover` can start. */
export type OtherFile = 'Procfile' | 'compose file' | 'AsyncAPI file';

/** Goes by the name and the top-level keys, since a Procfile need not be valid YAML. */
export function kindOfFile(path: string, source: string): OtherFile | undefined {
  const hasKey = (key: string): boolean =>
    new RegExp(`^(?:["']?|[{ \\t]*")${key}["']?\\s*:`, 'm').test(source);
  if (hasKey('system') || hasKey('lifecycle') || /^extends\s*:/m.test(source)) return undefined;
  if (/procfile/i.test(basename(path))) return 'Procfile';
  if (hasKey('asyncapi')) return 'AsyncAPI file';
  return hasKey('services') || (hasKey('include') && /compose/i.test(basename(path)))
    ? 'compose file'
    : undefined;
}

const usualNames: [string, OtherFile][] = [
  ['Procfile', 'Procfile'],
  ...['compose.yaml', 'compose.yml', 'docker-compose.yaml', 'docker-compose.yml'].map(
    (name): [string, OtherFile] => [name, 'compose file'],
  ),
];

/** The Procfile or the compose file that a folder has under its usual name. */
export function usualFileIn(folder: string): { path: string; kind: OtherFile } | undefined {
  return usualNames
    .map(([name, kind]) => ({ path: join(folder, name), kind }))
    .find(({ path }) => existsSync(path));
}

/** The command that makes a scenario from such a file. */
export const discoverCommandFor = (path: string, kind: OtherFile, out = 'scenario.yaml'): string =>
  kind === 'AsyncAPI file'
    ? `eventsim discover --from Procfile --from ${path} --out ${out}`
    : `eventsim discover --from ${path} --drive 'COMMAND THAT MAKES TRAFFIC' --out ${out}`;

/** Throws if a file that was given as a scenario is one of these. */
export function refuseOtherFile(path: string, source: string): void {
  const kind = kindOfFile(path, source);
  if (kind)
    throw new InputError(
      `${path} is ${kind === 'AsyncAPI file' ? 'an' : 'a'} ${kind}, not a scenario. This command learns a scenario from it:\n\n  ${discoverCommandFor(path, kind)}`,
    );
}
