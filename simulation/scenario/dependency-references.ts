import type { Problem } from '../../base/files/yaml-file.js';
import { hasTables } from '../../base/targets.js';
import { nearest, quoted } from '../../base/text.js';
import { callErrors, isCallError } from '../../schemas/call-errors.js';
import type { DependencyAim } from './fault-plan.js';
import { flatten } from './faults-section.js';
import { writtenSourcesOf } from './lifecycle-section.js';
import type { ScenarioFile } from './scenario.js';
import { targetKeyOf, type WrittenSource } from './store-sources.js';
import type { SystemSpec } from './system-section.js';

/**
 * The dependencies that a fault acts on. With none named, a `commit` is a database's and a `request` is an HTTP call, as
 * long as the system has such a dependency.
 */
export function dependenciesAimedAt(
  { dependencies }: SystemSpec,
  { name, step, table }: DependencyAim,
): string[] {
  if (name !== undefined) return Object.hasOwn(dependencies, name) ? [name] : [];
  const read = Object.entries(dependencies).filter(([, { protocol }]) =>
    table === undefined ? protocol !== 'tcp' : hasTables(protocol),
  );
  const usual = read.filter(([, { protocol }]) => (protocol === 'http') === (step === 'request'));
  return (usual.length > 0 ? usual : read).map(([each]) => each);
}

const unknown = (name: string, { dependencies }: SystemSpec): string =>
  `system.dependencies has no ${quoted(name)}.${nearest(name, Object.keys(dependencies))}`;

const unread = (name: string): string => `The proxy passes the bytes of ${quoted(name)} without reading them`;

function problemWithSource({ dependency, by }: WrittenSource, system: SystemSpec): string | undefined {
  const spec = Object.hasOwn(system.dependencies, dependency) ? system.dependencies[dependency] : undefined;
  if (!spec) return unknown(dependency, system);
  const wanted = targetKeyOf(spec.protocol);
  if (wanted === undefined) return `${unread(dependency)}. Give a command that prints the keys.`;
  return wanted === by ? undefined : `For ${quoted(dependency)}, give ${wanted} and not ${by}.`;
}

function problemWithAim(aim: DependencyAim, system: SystemSpec): string | undefined {
  const names = dependenciesAimedAt(system, aim);
  if (names.length === 0)
    return aim.name === undefined
      ? 'This needs a database or an HTTP service under system.dependencies.'
      : unknown(aim.name, system);
  for (const name of aim.step === undefined ? [] : names) {
    const protocol = system.dependencies[name]?.protocol ?? 'tcp';
    if (protocol === 'tcp') return `${unread(name)}, so only faults on whole connections work there.`;
    if (aim.table !== undefined && !hasTables(protocol)) return `${quoted(name)} has no tables.`;
    if (aim.error !== undefined && !isCallError(protocol, aim.error))
      return `The error of ${quoted(name)} is ${protocol === 'http' ? 'a status from 400 to 599' : `one of ${callErrors[protocol].join(', ')}`}.`;
  }
  return undefined;
}

/** Finds each place where the scenario asks of a dependency what it does not have. */
export function dependencyProblems({ system, lifecycle, faults }: ScenarioFile): Problem[] {
  const problems = [
    ...writtenSourcesOf(lifecycle).map(({ source, path }) => ({
      path,
      message: problemWithSource(source, system),
    })),
    ...flatten(faults).map(({ entry, path }) => ({
      path: [...path, entry.key],
      message:
        'fault' in entry && entry.fault.dependency
          ? problemWithAim(entry.fault.dependency, system)
          : undefined,
    })),
    {
      path: ['system', 'dependencies'],
      message:
        system.isRunning && Object.keys(system.dependencies).length > 0
          ? 'With no components, no proxy is started.'
          : undefined,
    },
  ];
  return problems.flatMap(({ path, message }) => (message === undefined ? [] : { path, message }));
}
