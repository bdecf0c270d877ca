import { z } from 'zod';
import { address, duration } from '../../base/files/value-fields.js';
import {
  chooseSchema,
  hasKey,
  listOf,
  mapping,
  name,
  oneOf,
  addProblem,
  text,
} from '../../base/files/yaml-fields.js';
import { brokerSection } from './broker-section.js';
import { composeSection } from './compose-section.js';
import { policies } from './definitions.js';
import { dependenciesSection } from './dependencies-section.js';

const maxInstances = 1000;

const command = text.pipe(z.string().min(1, 'It is empty.'));
const env = z.record(z.string(), text).default({});

export type Readiness =
  | { by: 'consumes'; queues?: string[] }
  | { by: 'connects' }
  | { by: 'port'; port: number }
  | { by: 'log'; text: string }
  | { by: 'http'; url: string }
  | { by: 'command'; command: string };

const readiness = chooseSchema((value): z.ZodType<Readiness> => {
  if (typeof value === 'string') return oneOf('consumes', 'connects').transform((by) => ({ by }));
  if (hasKey(value, 'consumes'))
    return mapping({ consumes: listOf(text) }).transform(({ consumes }) => ({
      by: 'consumes',
      queues: consumes,
    }));
  if (hasKey(value, 'port'))
    return mapping({ port: z.int().min(1).max(65_535) }).transform((ready) => ({ by: 'port', ...ready }));
  if (hasKey(value, 'http')) {
    const url = z.url({ protocol: /^https?$/, error: 'Expected an http:// or https:// address.' });
    return mapping({ http: url }).transform(({ http }) => ({ by: 'http', url: http }));
  }
  if (hasKey(value, 'command'))
    return mapping({ command }).transform((ready) => ({ by: 'command', ...ready }));
  return mapping({
    log: command,
    http: z.never().optional(),
    command: z.never().optional(),
    port: z.never().optional(),
    consumes: z.never().optional(),
  }).transform(({ log }) => ({
    by: 'log',
    text: log,
  }));
});

const component = mapping({
  command: command.optional(),
  service: name.optional(),
  drains: text.optional(),
  adapter: oneOf('proxy', 'node', 'own', 'none').default('proxy'),
  instances: z.int().min(1).max(200).default(1),
  restart: duration.optional(),
  env,
  ready: readiness.default({ by: 'consumes' }),
  readyWithin: duration.default(60_000),
  job: z.boolean().default(false),
  hosts: listOf(name).default([]),
  acks: oneOf('early', 'late').optional(),
  listen: address.optional(),
  signal: command.optional(),
}).superRefine((spec, context) => {
  const { adapter, hosts, listen, instances, service } = spec;
  if ((service ?? spec.command ?? spec.drains) === undefined)
    addProblem(context, 'It is missing.', ['command']);
  if (spec.drains !== undefined && ((service ?? spec.command) !== undefined || adapter !== 'proxy'))
    addProblem(context, 'EventSim supplies the program that drains a queue, and puts it behind the proxy.', [
      'drains',
    ]);
  for (const key of service === undefined ? [] : (['command', 'listen', 'signal'] as const))
    if (spec[key] !== undefined) addProblem(context, 'A component with a service needs none.', [key]);
  if (service !== undefined && (adapter === 'node' || adapter === 'own'))
    addProblem(context, 'The probe does not work in a container. Use proxy or none.', ['adapter']);
  if ((adapter === 'proxy' || adapter === 'none') && hosts.length > 0)
    addProblem(context, 'Only a program that attaches the probe can host components: add adapter: own.', [
      'hosts',
    ]);
  if (listen && adapter !== 'proxy') addProblem(context, 'Only the proxy listens.', ['listen']);
  if (listen && instances > 1) addProblem(context, 'One address serves one instance.', ['listen']);
});

const bodyFormat = mapping({
  avro: text.optional(),
  protobuf: text.optional(),
  message: text.optional(),
}).refine(
  ({ avro, protobuf }) => (avro === undefined) !== (protobuf === undefined),
  'Give either avro or protobuf.',
);

export type ComponentSpec = z.output<typeof component>;

export const systemSection = mapping({
  name,
  version: name.default('1'),
  compose: composeSection.optional(),
  broker: brokerSection,
  setup: command.optional(),
  definitions: chooseSchema((value) => (typeof value === 'object' ? mapping({ policies }) : text)).optional(),
  fullyObserved: z.boolean().default(false),
  metamodels: listOf(text).default([]),
  listen: address.optional(),
  bodies: z.record(z.string(), bodyFormat).default({}),
  envFile: text.optional(),
  env,
  dependencies: dependenciesSection,
  components: z
    .record(name, component)
    .refine(
      (all) =>
        Object.values(all).reduce((sum, { instances, hosts }) => sum + instances + hosts.length, 0) <=
        maxInstances,
      `There can be at most ${maxInstances} instances and hosted components.`,
    )
    .optional(),
}).transform(({ components, ...system }) => ({
  ...system,
  components: components ?? {},
  /** With no components, the run starts nothing, and attaches to a system that is already running. */
  isRunning: components === undefined,
}));

export type SystemSpec = z.output<typeof systemSection>;

/** The names under which a process's events can appear. */
export const namesOf = (process: string, spec: ComponentSpec): string[] => [
  ...new Set([process, ...spec.hosts]),
];

/** The components that a name stands for: itself and, if it names a process with `hosts`, those that the process hosts. */
export function componentsNamed(system: SystemSpec, wanted: string): string[] {
  const spec = Object.hasOwn(system.components, wanted) ? system.components[wanted] : undefined;
  return spec ? namesOf(wanted, spec) : [wanted];
}

export const namesWhere = (system: SystemSpec, test: (spec: ComponentSpec) => boolean): string[] =>
  Object.entries(system.components).flatMap(([process, spec]) => (test(spec) ? namesOf(process, spec) : []));

export const allNames = (system: SystemSpec): string[] => namesWhere(system, () => true);

/** Instances are numbered within the process that hosts the component. */
export function instanceNamed(system: SystemSpec, component: string, number: number): string {
  const [process = component] =
    Object.entries(system.components).find(([key, spec]) => namesOf(key, spec).includes(component)) ?? [];
  return `${process}-${number}`;
}
