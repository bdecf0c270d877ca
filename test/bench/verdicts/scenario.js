// Writes a plan out as a user would: a scenario, and the files that it names.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { tableIn } from './app/witness.js';
import { sinksOf } from './plan.js';
import { declaredBy, definitionsOf } from './topology.js';

const program = (name) => `exec node "${fileURLToPath(new URL('app/main.js', import.meta.url))}" ${name}`;

/** A row of an end's table is named KEY.PART.PARTS.COPY. */
const listings = {
  rows: 'cut -d. -f1',
  tabs: "cut -d. -f1,2 | tr . '\\t'",
  any: 'cut -d. -f1 | sort -u',
  whole: "cut -d. -f1-3 | sort -u | awk -F. '++seen[$1] == $3 { print $1 }'",
};

const effectsOf = (sinks) =>
  sinks[0].listing &&
  `(${sinks.map(({ name }) => `ls witness/${name}`).join('; ')}) | ${listings[sinks[0].listing]}`;

function componentOf({ name, role, adapter, instances, inputs, acks }) {
  const start = role === 'job' ? { job: true } : inputs.length === 0 ? { ready: { log: 'started' } } : {};
  return [name, { command: program(name), adapter, instances, restart: '100ms', acks, ...start }];
}

function workloadOf(plan) {
  if (plan.entry === 'job') return undefined;
  const common = { file: 'events.jsonl', rate: `${plan.perSecond}/s` };
  if (plan.entry !== 'queue') {
    const retry = plan.callerRetries ? { times: 20, after: '200ms' } : undefined;
    return { ...common, to: { http: `http://127.0.0.1:${plan.port}/orders` }, retry };
  }
  const { type, exchange, targets } = plan.workloadOutput;
  const routingKey = type === 'topic' ? 'order.${body.kind}' : '${body.kind}';
  return {
    ...common,
    to: type === 'default' ? { queue: targets[0].queue } : { exchange, routingKey },
    key: plan.keyIn === 'body' ? undefined : 'body.id',
    properties: {
      headers: { kind: '${body.kind}', ...(plan.keyIn === 'header' && { order: '${body.id}' }) },
    },
  };
}

function endsOf(plan) {
  const sinks = sinksOf(plan);
  const isRouter = plan.ending === 'router';
  const sharesEffects = plan.ending !== 'fanOut' && !plan.listsAtEachEnd;
  const entries = sinks.map((sink) => {
    const [effects, parts] = [
      sharesEffects ? undefined : effectsOf([sink]),
      isRouter ? undefined : sink.parts,
    ];
    return effects || parts ? { component: sink.name, effects, parts } : sink.name;
  });
  return {
    endsAt: isRouter ? [{ anyOf: entries, parts: sinks[0].parts }] : entries,
    effects: sharesEffects ? effectsOf(sinks) : undefined,
  };
}

function scenarioOf(plan) {
  // EventSim cannot see the policies of a broker that it did not start.
  const noPolicies = plan.statesPolicies ? { policies: [] } : undefined;
  const filters = plan.components.filter(({ role }) => role === 'filter');
  return {
    name: `pipeline ${plan.seed}, ${plan.bug ?? 'healthy'}`,
    seed: plan.seed,
    system: {
      name: 'shop',
      definitions: plan.declaredBy === 'definitions' ? 'definitions.json' : noPolicies,
      setup: plan.declaredBy === 'setup' ? program('setup') : undefined,
      components: Object.fromEntries(plan.components.map(componentOf)),
    },
    workload: workloadOf(plan),
    lifecycle: {
      key: { body: 'body.id', header: 'headers.order' }[plan.keyIn],
      ...endsOf(plan),
      accepted: plan.listsAccepted && plan.entry !== 'queue' ? 'ls witness/accepted' : undefined,
      mayEndAt:
        filters.length > 0
          ? filters.map(({ name }) => ({ component: name, where: 'body.kind == "test"' }))
          : undefined,
      within: '1s',
    },
    faults: plan.faults,
    expect: plan.checksDuplicated ? ['lifecycles.duplicated == 0'] : undefined,
  };
}

export function writePipeline(plan, folder) {
  const components = plan.components.map((component) => ({
    ...component,
    declares: plan.declaredBy === 'programs' ? declaredBy(plan, component) : undefined,
  }));
  const files = {
    'scenario.yaml': stringify(scenarioOf(plan), { aliasDuplicateObjects: false, lineWidth: 0 }),
    'plan.json': JSON.stringify({ ...plan, components }, null, 2),
    'definitions.json': JSON.stringify(definitionsOf(plan), null, 2),
    'events.jsonl': plan.events.map((event) => `${JSON.stringify(event)}\n`).join(''),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const tables = ['offered', 'accepted', 'sent', 'tried', 'filtered', ...components.map(({ name }) => name)];
  for (const name of tables) mkdirSync(join(folder, 'witness', name), { recursive: true });
  // No fault touches the workload's own connection, so the broker takes on each of its events.
  if (plan.entry === 'queue') for (const { id } of plan.events) tableIn(folder, 'accepted').insert(id);
}
