import { constraintProblem } from '../../constraints/variables.js';
import { nearest, quoted } from '../../base/text.js';
import { isShovel, workloadComponent } from '../../schemas/routing.js';
import { expectationProblem } from './report-variables.js';
import { constraintsOf } from './checks-section.js';
import { endlessFaultProblems, nodeProblems } from './cluster-references.js';
import { composeProblems } from './compose-references.js';
import { dependencyProblems } from './dependency-references.js';
import { flatten } from './faults-section.js';
import { endsWithoutEffects, type LifecycleSpec, storesOf } from './lifecycle-section.js';
import { maxConditions, type ScenarioFile } from './scenario.js';
import { allNames, namesOf, namesWhere } from './system-section.js';
import type { Problem } from '../../base/files/yaml-file.js';

type Complain = (message: string | undefined, ...path: PropertyKey[]) => void;

const longestAttachedPauseMs = 10_000;

function collect(find: (complain: Complain) => void): Problem[] {
  const problems: Problem[] = [];
  find((message, ...path) => {
    if (message !== undefined) problems.push({ path, message });
  });
  return problems;
}

const needOf =
  (names: readonly string[] | undefined, complain: Complain) =>
  (name: string, ...path: PropertyKey[]): void => {
    if (names && !names.includes(name))
      complain(`Unknown component ${quoted(name)}.${nearest(name, names)}`, ...path);
  };

/** The same, where a shovel may be named too. The run checks that name, since a compose file's definitions are read only then. */
const needOrShovelOf =
  (names: readonly string[] | undefined, complain: Complain) =>
  (name: string, ...path: PropertyKey[]): void => {
    if (!isShovel(name)) needOf(names, complain)(name, ...path);
  };

function checkLifecycle(
  lifecycle: LifecycleSpec,
  names: readonly string[] | undefined,
  complain: Complain,
): void {
  const need = needOrShovelOf(names, complain);
  lifecycle.endsAt.forEach((entry, index) => {
    entry.forEach(({ component }, at) => need(component, 'lifecycle', 'endsAt', index, 'anyOf', at));
  });
  lifecycle.mayEndAt.forEach(({ component }, index) => need(component, 'lifecycle', 'mayEndAt', index));
  for (const name of Object.keys(lifecycle.keys.components))
    need(name, 'lifecycle', 'keys', 'components', name);
  if ([...lifecycle.endsAt.flat(), ...lifecycle.mayEndAt].filter(({ where }) => where).length > maxConditions)
    complain(`There can be at most ${maxConditions} where conditions.`, 'lifecycle');
}

/** The mistakes of the `lifecycle` section by itself. `names` are the components, if the file lists them. */
export const lifecycleProblems = (
  lifecycle: LifecycleSpec,
  names: readonly string[] | undefined,
): Problem[] => collect((complain) => checkLifecycle(lifecycle, names, complain));

/**
 * Finds every place where the scenario names a component that doesn't exist. For an attached system `names` is undefined
 * until its adapters have been heard, and any name passes until then.
 */
export function nameProblems(
  scenario: ScenarioFile,
  names: readonly string[] | undefined,
  situations?: readonly string[],
): Problem[] {
  const { lifecycle } = scenario;
  return collect((complain) => {
    const need = needOf(names, complain);
    checkLifecycle(lifecycle, names, complain);
    for (const { entry, path } of flatten(scenario.faults)) {
      if (entry.when !== undefined)
        complain(constraintProblem(entry.when, false, names, situations), ...path, 'when');
      if (!('fault' in entry)) continue;
      const { components } = entry.fault;
      for (const [key, name] of Object.entries(components)) {
        if (key !== 'from' || name !== workloadComponent)
          needOrShovelOf(names, complain)(name, ...path, entry.key, key);
      }
    }
    for (const { component, expression, path } of constraintsOf(scenario.constraints, names ?? [])) {
      if (component !== null) need(component, ...path);
      complain(constraintProblem(expression, component !== null, names, situations), ...path);
    }
    scenario.abortIf.forEach((source, index) =>
      complain(constraintProblem(source, false, names, situations), 'abortIf', index),
    );
    scenario.health.forEach(
      (check, index) =>
        'holds' in check &&
        complain(constraintProblem(check.holds, false, names, situations), 'health', index),
    );
    const has = {
      effects: storesOf(lifecycle).stores.length > 0,
      order: lifecycle.order !== undefined,
      outputs: Boolean(lifecycle.compare),
    };
    if (lifecycle.compare && scenario.system.isRunning)
      complain('It starts the system several times, so it needs system.components.', 'lifecycle', 'compare');
    scenario.expect.forEach((source, index) =>
      complain(expectationProblem(source, names, has, situations), 'expect', index),
    );
  });
}

function checkSystem({ system }: ScenarioFile, complain: Complain): void {
  const names = allNames(system);
  const here = ['system', 'components'];
  if (names.length === 0 && !system.isRunning)
    complain(
      'Name at least one component, or leave the key out to test a system that is already running.',
      ...here,
    );
  if (names.includes(workloadComponent))
    complain(`The name ${quoted(workloadComponent)} stands for the workload.`, ...here);
  for (const name of new Set(names.filter((other, index) => names.indexOf(other) < index)))
    complain(`${quoted(name)} is named by two processes.`, ...here);
  if (system.isRunning && system.metamodels.length > 0)
    complain('With no components, no Tool is started.', 'system', 'metamodels');
  if (system.isRunning && system.listen)
    complain('With no components, no proxy is started.', 'system', 'listen');
}

function checkStores({ system, workload, lifecycle }: ScenarioFile, complain: Complain): void {
  // With one event at a time, a write is known to be that event's. A command can only print keys.
  const areWritesTold =
    workload?.oneAtATime === true &&
    [lifecycle.accepted, ...storesOf(lifecycle).stores.flatMap(({ sources }) => sources)].every(
      (source) => typeof source !== 'string',
    );
  if (lifecycle.key === undefined && workload?.key === undefined && !areWritesTold) {
    const advice = 'To compare with what is stored, give lifecycle.key or workload.key.';
    if (storesOf(lifecycle).stores.length > 0) complain(advice, 'lifecycle', 'effects');
    if (lifecycle.accepted !== undefined) complain(advice, 'lifecycle', 'accepted');
  }
  if (lifecycle.order?.in === 'effects' && endsWithoutEffects(lifecycle).length > 0)
    complain('Give lifecycle.effects too.', 'lifecycle', 'order', 'in');
  const unobserved = namesWhere(system, ({ adapter }) => adapter === 'none');
  for (const end of endsWithoutEffects(lifecycle).filter((name) => unobserved.includes(name)))
    complain(
      `${quoted(end)} has adapter: none, so only its store can show what it got. Give it effects.`,
      'lifecycle',
      'endsAt',
    );
  const hasOtherSources =
    !workload || system.isRunning || Object.values(system.components).some(({ job }) => job);
  lifecycle.endsAt.forEach((entry, index) => {
    const withEffects = entry.filter(({ effects }) => (effects ?? lifecycle.effects) !== undefined);
    if (withEffects.length > 0 && withEffects.length < entry.length)
      complain('Give effects for every alternative, or once beside anyOf.', 'lifecycle', 'endsAt', index);
    if (typeof entry[0]?.parts === 'string' && hasOtherSources)
      complain(
        "An expression reads the workload's events, and this run has others. Give a number, or have effects print each key with a tab and its part.",
        'lifecycle',
        'endsAt',
        index,
        'parts',
      );
  });
}

function checkTraffic({ system, workload, lifecycle, duration }: ScenarioFile, complain: Complain): void {
  if (workload?.to.http !== undefined && lifecycle.key === undefined)
    complain('To find a request again among the messages, give lifecycle.key.', 'workload', 'to', 'http');
  if (workload?.oneAtATime && (system.isRunning || Object.values(system.components).some(({ job }) => job)))
    complain(
      'The workload must then be the only traffic, with no job and no running system.',
      'workload',
      'oneAtATime',
    );
  if (workload && duration !== undefined) complain('A workload sets its own duration.', 'duration');
  if (!workload && duration === undefined && !Object.values(system.components).some((spec) => spec.job))
    complain('There is no traffic: give a workload, a component with job: true, or a duration to watch for.');
}

function checkFaults({ system, faults }: ScenarioFile, complain: Complain): void {
  const adapterOf = (name: string): string | undefined =>
    Object.entries(system.components).find(([process, spec]) => namesOf(process, spec).includes(name))?.[1]
      .adapter;
  for (const { entry, path } of flatten(faults)) {
    if (!('fault' in entry)) continue;
    const { needs, demands, kind, timing, dependency, components } = entry.fault;
    const complainOfFault = (message: string): void => complain(message, ...path, entry.key);
    const adapter = needs && adapterOf(needs.component);
    const acting = components.component ?? components.to ?? components.from ?? '';
    const needsProcess = demands === 'processes' || kind === 'pause' || needs?.adapter === 'probe';
    if (isShovel(acting) && adapterOf(acting) === undefined && (needsProcess || dependency))
      complainOfFault(
        `${quoted(acting)} runs inside the broker. Faults can hit its messages and its connections to the broker.`,
      );
    else if (
      adapterOf(acting) === 'none' &&
      !dependency &&
      (needs !== undefined || timing === 'events' || kind === 'isolate')
    )
      complainOfFault(
        `${quoted(acting)} has adapter: none. It can be killed, stopped or paused at a time, and its links to dependencies can be broken.`,
      );
    else if (needs && adapter && (adapter === 'proxy') !== (needs.adapter === 'proxy'))
      complainOfFault(
        `This fault needs ${quoted(needs.component)} to have adapter: ${needs.adapter === 'proxy' ? 'proxy' : 'node or own'}.`,
      );
    if (!system.isRunning) continue;
    if (demands === 'processes' || demands === 'ownBroker')
      complainOfFault(
        'Nothing is started or stopped in a system that is already running. To do that, use exec.',
      );
    if (kind === 'pause' && (entry.forMs ?? Infinity) > longestAttachedPauseMs)
      complainOfFault('In a system that is already running, give a pause a for of at most 10s, or use exec.');
  }
}

/** The mistakes in the scenario's faults alone, for a fault that is added from the console. */
export function faultProblems(scenario: ScenarioFile, names: readonly string[]): Problem[] {
  const all = [
    ...collect((complain) => checkFaults(scenario, complain)),
    ...nodeProblems(scenario),
    ...dependencyProblems(scenario),
    ...nameProblems(scenario, names),
  ];
  return all.filter(({ path }) => path[0] === 'faults');
}

/** Mistakes that show only when the parts of a scenario are compared with each other. */
export function referenceProblems(scenario: ScenarioFile, situations: readonly string[]): Problem[] {
  const { system } = scenario;
  return [
    ...collect((complain) =>
      [checkSystem, checkStores, checkTraffic, checkFaults].forEach((check) => check(scenario, complain)),
    ),
    ...nodeProblems(scenario),
    ...endlessFaultProblems(scenario),
    ...composeProblems(system),
    ...dependencyProblems(scenario),
    ...nameProblems(scenario, system.isRunning ? undefined : allNames(system), situations),
  ];
}
