import { nearest, quoted } from '../../runtime/text.js';
import { workloadComponent } from '../../schemas/routing.js';
import { unknownPathIn } from '../checks/report-variables.js';
import { maxConditions, type ScenarioFile } from './scenario.js';
import { allNames, namesOf } from './system-section.js';

export interface Problem {
  path: PropertyKey[];
  message: string;
}

/** Mistakes that show only when the parts of a scenario are held against each other. */
export function referenceProblems(scenario: ScenarioFile): Problem[] {
  const { system, workload, lifecycle, faults, duration } = scenario;
  const problems: Problem[] = [];
  const complain = (message: string, ...path: PropertyKey[]): void => void problems.push({ path, message });
  const names = allNames(system);
  const need = (name: string, valid: string[], ...path: PropertyKey[]): void => {
    if (!valid.includes(name)) complain(`Unknown component ${quoted(name)}.${nearest(name, valid)}`, ...path);
  };

  const specs = Object.values(system.components);
  if (specs.length === 0) complain('Name at least one component.', 'system', 'components');
  if (names.includes(workloadComponent)) {
    complain(`The name ${quoted(workloadComponent)} stands for the workload.`, 'system', 'components');
  }
  for (const name of new Set(names.filter((other, index) => names.indexOf(other) < index))) {
    complain(`${quoted(name)} is named by two processes.`, 'system', 'components');
  }

  lifecycle.endsAt.forEach((entry, index) => {
    entry.forEach(({ component }, at) => need(component, names, 'lifecycle', 'endsAt', index, 'anyOf', at));
  });
  lifecycle.mayEndAt.forEach(({ component }, index) =>
    need(component, names, 'lifecycle', 'mayEndAt', index),
  );
  if (
    [...lifecycle.endsAt.flat(), ...lifecycle.mayEndAt].filter(({ where }) => where).length > maxConditions
  ) {
    complain(`There can be at most ${maxConditions} where conditions.`, 'lifecycle');
  }
  if (lifecycle.effects !== undefined && lifecycle.key === undefined && workload?.key === undefined) {
    complain('To compare with what is stored, give lifecycle.key or workload.key.', 'lifecycle', 'effects');
  }

  for (const name of Object.keys(lifecycle.keys.components))
    need(name, names, 'lifecycle', 'keys', 'components', name);
  if (workload?.to.http !== undefined && lifecycle.key === undefined) {
    complain('To find a request again among the messages, give lifecycle.key.', 'workload', 'to', 'http');
  }
  if (workload && duration !== undefined) complain('A workload sets its own duration.', 'duration');
  if (!workload && duration === undefined && !specs.some((spec) => spec.job)) {
    complain('There is no traffic: give a workload, a component with job: true, or a duration to watch for.');
  }

  const isProbed = (name: string): boolean =>
    Object.entries(system.components).some(
      ([process, spec]) => spec.adapter !== 'proxy' && namesOf(process, spec).includes(name),
    );
  faults.forEach((fault, index) => {
    if (fault.needsProxy !== undefined && isProbed(fault.needsProxy)) {
      complain(
        `This fault needs ${quoted(fault.needsProxy)} to have adapter: proxy.`,
        'faults',
        index,
        fault.kind,
      );
    }
    for (const [key, name] of Object.entries(fault.components)) {
      const valid = key === 'from' && fault.components.to ? [...names, workloadComponent] : names;
      if (name !== undefined) need(name, valid, 'faults', index, fault.kind, key);
    }
  });
  scenario.expect.forEach((source, index) => {
    const problem = unknownPathIn(source, names);
    if (problem) complain(problem, 'expect', index);
  });
  return problems;
}
