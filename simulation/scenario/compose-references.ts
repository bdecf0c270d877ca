import type { Problem } from '../../base/files/yaml-file.js';
import { quoted } from '../../base/text.js';
import { storesOf } from './lifecycle-section.js';
import type { Scenario } from './scenario.js';
import type { SystemSpec } from './system-section.js';

export interface ServiceUse {
  service: string;
  /** Where the scenario names it. */
  path: string[];
}

/** Each place where the scenario names a service of its compose file. */
export function serviceUses({ compose, components, dependencies }: SystemSpec): ServiceUse[] {
  const use = (service: string | undefined, ...path: string[]): ServiceUse[] =>
    service === undefined ? [] : [{ service, path: ['system', ...path] }];
  return [
    ...use(compose?.broker, 'compose', 'broker'),
    ...Object.entries(components).flatMap(([name, spec]) => use(spec.service, 'components', name, 'service')),
    ...Object.entries(dependencies).flatMap(([name, spec]) =>
      use(spec.service?.name, 'dependencies', name, 'service'),
    ),
    ...(compose?.start ?? []).flatMap((service) => use(service, 'compose', 'start')),
  ];
}

/** The mistakes about services that show without reading the compose file. */
export function composeProblems(system: SystemSpec): Problem[] {
  const uses = serviceUses(system);
  if (!system.compose)
    return uses.map(({ path }) => ({ path, message: 'Name its compose file, in system.compose.file.' }));
  if (system.isRunning)
    return [{ path: ['system', 'compose'], message: 'With no components, no container is started.' }];
  return uses.flatMap((use) => {
    const first = uses.find(({ service }) => service === use.service) ?? use;
    // One service may serve several dependencies, each on a port of its own.
    if (first === use || [first, use].every(({ path }) => path[1] === 'dependencies')) return [];
    return { path: use.path, message: `${first.path.join('.')} names ${quoted(use.service)} too.` };
  });
}

/**
 * Whether the run may connect to this published port from the host. It may if the scenario has that number, or has a command
 * that could have it in its own code. With no port given, it says whether that is so of any.
 */
export function mayUsePort({ system, lifecycle, source }: Scenario, port?: number): boolean {
  const listed = system.compose?.ports;
  if (listed) return port === undefined ? listed.length > 0 : listed.includes(port);
  if (new RegExp(`:${port ?? '\\d+'}\\b`).test(source.replace(/^\s*#.*/gm, ''))) return true;
  const commands = [
    system.setup,
    lifecycle.accepted,
    ...storesOf(lifecycle).stores.flatMap(({ sources }) => sources),
  ];
  return (
    Object.values(system.components).some(({ command }) => command !== undefined) ||
    commands.some((command) => typeof command === 'string' && !command.includes('EVENTSIM_SCRATCH'))
  );
}
