import { InputError } from '../../base/errors.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import { nearest, quoted } from '../../base/text.js';
import { victimOption } from '../actions/processes/victims.js';
import type { FaultRequest } from '../render/views.js';
import type { Option, Options } from '../scenario/fault-options.js';
import { instanceNamed } from '../scenario/system-section.js';
import type { Testbed } from '../testbed/testbed.js';

const decimal = /^[+-]?(\d+\.?\d*|\.\d+)$/;
const queueOptions = ['queue', 'leaderOf'];

function structuredValue(name: string, text: string): unknown {
  try {
    return new YamlFile(text, '').value;
  } catch {
    throw new InputError(`${name}: Write it as YAML or JSON, such as { "id": 1 }. Put plain text in quotes.`);
  }
}

/** A text that does not fit the option's type is left as it is, and the scenario's schema says what is wrong with it. */
function valueOf(name: string, text: string, type: Option['type'] | undefined): unknown {
  if (type === 'value') return structuredValue(name, text);
  if (type === 'boolean') return { true: true, false: false }[text] ?? text;
  const takesNumber = type === 'integer' || type === 'number' || type === 'instance';
  return takesNumber && decimal.test(text) ? Number(text) : text;
}

/** Gives the fields that were filled in, with the values that a scenario would have. */
export const valuesOf = (fields: FaultRequest['options'], options: Options = {}): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(fields)
      .map(([name, text]) => [name, text.trim()] as const)
      .filter(([, text]) => text !== '')
      .map(([name, text]) => [name, valueOf(name, text, options[name]?.type)]),
  );

function instanceProblem(
  values: Record<string, unknown>,
  option: Option,
  { system, scenario }: Testbed,
): string | undefined {
  const { instance } = values;
  if (instance === 'all' && option === victimOption) return undefined;
  const isOnPublish = values.queue === undefined;
  const component = (values.component ?? values.to ?? (isOnPublish ? values.from : undefined)) as
    string | undefined;
  const all = system.isAttached
    ? system.alive.map((each) => ({ ...each, components: each.components.map(({ name }) => name) }))
    : system.fleet.workers.filter(({ state }) => state !== 'spare');
  const names = all.flatMap((each) =>
    component === undefined || each.components.includes(component) ? each.instance : [],
  );
  const name =
    typeof instance === 'number' ? instanceNamed(scenario.system, component ?? '', instance) : instance;
  if (names.includes(name as string)) return undefined;
  const known = names.length > 0 ? ` There is ${names.slice(0, 10).map(quoted).join(', ')}.` : '';
  return `instance: ${component ?? 'The system'} has no instance ${quoted(String(instance))}.${known}`;
}

/**
 * Finds the instances and queues that a fault names and the system does not have. A scenario may name one that comes
 * later, but a fault from the console is meant to act now.
 */
export async function missingTargets(
  values: Record<string, unknown>,
  options: Options,
  testbed: Testbed,
): Promise<string[]> {
  const { queues } = testbed.monitor.ledger.topology;
  const problems = [
    values.instance !== undefined && options.instance?.type === 'instance'
      ? instanceProblem(values, options.instance, testbed)
      : undefined,
  ];
  for (const name of queueOptions) {
    const queue = values[name];
    if (typeof queue !== 'string' || queues.has(queue)) continue;
    // If the broker does not answer, the fault may still be right.
    if (!(await testbed.broker.inspector.hasQueue(queue).catch(() => true)))
      problems.push(`${name}: There is no queue ${quoted(queue)}.${nearest(queue, [...queues])}`);
  }
  return problems.filter((problem) => problem !== undefined);
}
