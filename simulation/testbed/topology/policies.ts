import { re2 } from '../../../base/expressions/cel/library.js';
import type { Declaration } from '../../../rabbitmq/model/declarations.js';
import { declarations, type Observation } from '../../../schemas/observation.js';
import { settingsIn, writeSettings } from '../../../rabbitmq/model/queue-settings.js';
import { type Table, textIn } from '../../../rabbitmq/model/tables.js';
import type { Definitions } from '../../scenario/definitions.js';
import type { Monitor } from '../monitor/monitor.js';
import type { RunReporter } from '../monitor/run-reporter.js';

type Policy = Definitions['policies'][number];

const maxTracked = 100_000;

/** For exchanges and for each type of queue, the values of a policy's `apply-to` that cover it. `all` covers every one. */
const scopes = new Map([
  ['exchange', ['exchanges']],
  ['classic', ['queues', 'classic_queues']],
  ['quorum', ['queues', 'quorum_queues']],
  ['stream', ['queues', 'streams']],
]);

/** RabbitMQ's patterns are PCRE. RE2 can't hang on one, but it lacks lookahead and lookbehind, so those go to RegExp. */
function matcherOf({ pattern }: Policy): (name: string) => boolean {
  if (/\(\?<?[=!]/.test(pattern)) return (name) => new RegExp(pattern).test(name);
  return (name) => re2().RE2JS.compile(pattern).matcher(name).find();
}

/** The broker applies only the matching policy with the highest priority. Undefined if we can't compile a pattern. */
export function policyFor(policies: readonly Policy[], name: string, type: string): Table | undefined {
  const applying = policies
    .filter((policy) => policy['apply-to'] === 'all' || scopes.get(type)?.includes(policy['apply-to']))
    .sort((a, b) => b.priority - a.priority);
  try {
    return applying.find((policy) => matcherOf(policy)(name))?.definition ?? {};
  } catch {
    return undefined;
  }
}

/** What tells a ledger of a queue's policy, or that it has none. It is empty if we can't tell. */
export function queuePolicy(policies: readonly Policy[], queue: string, type: string): Declaration[] {
  const definition = policyFor(policies, queue, type);
  return definition
    ? [{ kind: 'policyApplied', queue, detail: writeSettings(settingsIn(definition, '')) }]
    : [];
}

/** Tells the ledger the policy of each queue and exchange that it knows, and of each that it comes to know. */
export function applyPolicies(
  policies: readonly Policy[],
  monitor: Monitor,
  reporter: Pick<RunReporter, 'declare'>,
): void {
  const { topology } = monitor.ledger;
  /** The type that each queue had when its policy was chosen. The choice is made again if a later declaration changes it. */
  const types = new Map<string, string>();
  const exchanges = new Set<string>();

  function ofQueue(queue: string): Declaration[] {
    const { type = 'classic' } = topology.settingsOf(queue);
    if (types.get(queue) === type || types.size >= maxTracked || !topology.queues.has(queue)) return [];
    types.set(queue, type);
    return queuePolicy(policies, queue, type);
  }

  function ofExchange(exchange: string): Declaration[] {
    if (exchange === '' || exchanges.has(exchange) || exchanges.size >= maxTracked) return [];
    exchanges.add(exchange);
    const peer = textIn(policyFor(policies, exchange, 'exchange')?.['alternate-exchange']);
    return peer ? [{ kind: 'policyApplied', exchange, peer }] : [];
  }

  function take(rows: readonly Observation[]): void {
    for (const { kind, queue, exchange, routingKey } of rows) {
      if (kind === 'sent') reporter.declare(exchange === '' ? ofQueue(routingKey) : ofExchange(exchange));
      else if (declarations.has(kind)) reporter.declare([...ofQueue(queue), ...ofExchange(exchange)]);
    }
  }

  reporter.declare([...topology.queues].flatMap(ofQueue));
  take(monitor.declared);
  monitor.on('observations', take);
}
