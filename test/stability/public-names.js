// Each function lists the names of one kind that this build has, in the form of the files in test/fixtures/public/.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { proxyMetrics } from '#dist/adapters/proxy/metrics.js';
import { program } from '#dist/cli/program.js';
import { loadSettings, settingsSchema } from '#dist/runtime/settings.js';
import { exitCodes } from '#dist/base/errors.js';
import { originHeader } from '#dist/schemas/origin.js';
import { controlQueue, deadLetterQueue, exchanges, routingKey } from '#dist/schemas/routing.js';
import { simulationMetrics } from '#dist/simulation/console/metrics.js';
import { Metrics } from '#dist/tool/metrics/metrics.js';
import { detectorMetrics } from '#dist/tool/situations/live/metrics.js';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import { fixture, folderWith, root } from '../support/files.js';
import { startTool } from '../support/tool.js';

const jsonIn = (path) => JSON.parse(readFileSync(join(root, path), 'utf8'));

async function exportNames() {
  const paths = Object.keys(jsonIn('package.json').exports).map((path) => join('eventsim', path));
  const names = await Promise.all(
    ['eventsim', 'eventsim/probe', 'eventsim/model'].map(async (path) =>
      Object.keys(await import(path)).map((name) => `${path} ${name}`),
    ),
  );
  return [...paths, ...names.flat()];
}

const commandNames = () =>
  program.commands.flatMap((command) =>
    [
      command.registeredArguments.map(({ required }) => (required ? 'ARGUMENT' : '[ARGUMENT]')).join(' '),
      // An argument may become optional, but not the reverse.
      command.registeredArguments.map(() => 'ARGUMENT').join(' '),
      ...command.options
        .filter(({ hidden }) => !hidden)
        .flatMap(({ long, required, argChoices = [required ? 'VALUE' : ''] }) =>
          argChoices.map((choice) => `${long} ${choice}`.trim()),
        ),
    ].map((name) => `${command.name()} ${name}`.trim()),
  );

/**
 * The path of each key of a JSON Schema, and each of its fixed values. A shared definition is listed only once.
 * An optional key is listed both with and without "(required)". So a key may become optional, but not the reverse.
 */
function keysOf(whole, followed = new Set()) {
  const walk = (schema, path) => {
    if (typeof schema !== 'object') return [];
    const { $ref, properties = {}, required = [], allOf = [], anyOf = [], oneOf = [] } = schema;
    if ($ref && !followed.has($ref)) {
      followed.add($ref);
      return walk(whole.definitions[$ref.split('/').at(-1)], path);
    }
    return [
      ...Object.entries(properties).flatMap(([key, inner]) => [
        `${path}.${key} (required)`,
        ...(required.includes(key) ? [] : [`${path}.${key}`]),
        ...walk(inner, `${path}.${key}`),
      ]),
      ...(schema.enum ?? []).map((value) => `${path} = ${value}`),
      ...[...allOf, ...anyOf, ...oneOf, schema.items].flatMap((inner) => walk(inner, path)),
      ...walk(schema.additionalProperties, `${path}.*`),
    ];
  };
  return walk(whole, '');
}

async function routeNames() {
  const tool = await startTool(await freshBroker());
  const { paths } = (await tool.call('GET', '/openapi.json').finally(() => tool.stop())).body;
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) =>
      [
        '',
        ...parameters.filter((each) => each.in === 'query').map(({ name }) => `?${name}`),
        ...keysOf(requestBody?.content['application/json']?.schema).map((key) => ` takes ${key}`),
        ...keysOf((responses[200] ?? responses[201])?.content?.['application/json']?.schema).map(
          (key) => ` gives ${key.replace(' (required)', '')}`,
        ),
      ].map((rest) => `${method.toUpperCase()} ${path}${rest}`),
    ),
  );
}

function metricNames() {
  const ofSimulation = new Registry();
  simulationMetrics(ofSimulation);
  return [new Metrics().registry, ofSimulation, proxyMetrics({}, loadSettings()), detectorMetrics()]
    .flatMap((registry) => registry.getMetricsAsArray())
    .filter(({ name }) => name.startsWith('eventsim_'))
    .flatMap(({ name, type, labelNames = [] }) => [
      `${name} ${type}`,
      ...labelNames.map((label) => `${name}{${label}}`),
    ]);
}

const wireNames = () => [
  ...Object.values(exchanges),
  deadLetterQueue,
  controlQueue('INCARNATION'),
  routingKey({ system: 'SYSTEM', systemVersion: '1.0' }, 'REST'),
  originHeader,
];

/** The path of every field of a JSON value, at any depth. The items of a list share the list's path. */
function fieldsOf(value, path) {
  if (Array.isArray(value)) return [path, ...value.flatMap((item) => fieldsOf(item, path))];
  if (typeof value !== 'object' || value === null) return [path];
  return [path, ...Object.entries(value).flatMap(([key, inner]) => fieldsOf(inner, `${path}.${key}`))];
}

async function printedNames() {
  const recording = fixture('release-1/recording');
  const cwd = folderWith({
    'a.pepa': 'r = 1.0;\nP = (a, r).Q;\nQ = (b, r).P;\nP',
    'rules.yaml':
      'inputs: { events: {} }\nrules: { hot: { by: host, action: cool, window: { tumbling: 1s }, values: { n: count() } } }',
    'events.jsonl': '{"time":1,"host":"a"}',
  });
  const commands = {
    report: ['report', recording],
    predict: ['predict', recording],
    pepa: ['pepa', 'a.pepa', '--transient', '1', '--sweep', 'r=1,2'],
  };
  const names = Object.entries(commands).map(async ([name, args]) =>
    fieldsOf(JSON.parse((await eventsim([...args, '--json'], { cwd })).stdout), name),
  );
  const detected = await eventsim(['detect', 'rules.yaml', '--input', 'events.jsonl'], { cwd });
  return [...(await Promise.all(names)).flat(), ...fieldsOf(JSON.parse(detected.stdout), 'detect')];
}

export const publicNames = {
  exports: exportNames,
  commands: commandNames,
  'exit-codes': () => Object.entries(exitCodes).map((entry) => entry.join(' ')),
  settings: () => Object.entries(settingsSchema).map(([name, { env }]) => `${name} ${env}`),
  'scenario-keys': () => keysOf(jsonIn('schemas/json/scenario.json')),
  'rule-keys': () => keysOf(jsonIn('schemas/json/rules.json')),
  'json-output': printedNames,
  routes: routeNames,
  metrics: metricNames,
  wire: wireNames,
};
