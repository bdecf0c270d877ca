import { RE2JS } from 're2js';
import type { Declaration } from '../../../rabbitmq/model/declarations.js';
import { declarations, type Observation } from '../../../schemas/observation.js';
import { settingsIn, writeSettings } from '../../../rabbitmq/model/queue-settings.js';
import { type Table, textIn } from '../../../rabbitmq/model/tables.js';
import type { Definitions } from '../../scenario/definitions.js';
import type { Monitor } from '../monitor/monitor.js';

type Policy = Definitions['policies'][number];

const maxGoverned = 100_000;

/** The values of `apply-to`, beside `all`, that take in each type of queue, or an exchange. */
const scopes = new Map([
  ['exchange', ['exchanges']],
  ['classic', ['queues', 'classic_queues']],
  ['quorum', ['queues', 'quorum_queues']],
  ['stream', ['queues', 'streams']],
]);

/** RabbitMQ's patterns are PCRE. RE2 reads all of that which is in common use, except looking ahead or behind. */
function matcherOf({ pattern }: Policy): (name: string) => boolean {
  if (/\(\?<?[=!]/.test(pattern)) return (name) => new RegExp(pattern).test(name);
  return (name) => RE2JS.compile(pattern).matcher(name).find();
}

/** The definition of the one matching policy of the highest priority. Undefined if a pattern is beyond us. */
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

/** Tells the ledger the policy of each queue and exchange that it knows, and of each that it comes to know. */
export function applyPolicies(policies: readonly Policy[], monitor: Monitor): void {
  const { topology } = monitor.ledger;
  /** By queue, the type for which its policy was chosen. Its declaration may be heard of after its name. */
  const types = new Map<string, string>();
  const exchanges = new Set<string>();

  function ofQueue(queue: string): Declaration[] {
    const { type = 'classic' } = topology.settingsOf(queue);
    if (types.get(queue) === type || types.size >= maxGoverned || !topology.queues.has(queue)) return [];
    types.set(queue, type);
    const definition = policyFor(policies, queue, type);
    return definition
      ? [{ kind: 'policyApplied', queue, detail: writeSettings(settingsIn(definition, '')) }]
      : [];
  }

  function ofExchange(exchange: string): Declaration[] {
    if (exchange === '' || exchanges.has(exchange) || exchanges.size >= maxGoverned) return [];
    exchanges.add(exchange);
    const peer = textIn(policyFor(policies, exchange, 'exchange')?.['alternate-exchange']);
    return peer ? [{ kind: 'policyApplied', exchange, peer }] : [];
  }

  function take(rows: readonly Observation[]): void {
    for (const { kind, queue, exchange, routingKey } of rows) {
      if (kind === 'sent') monitor.declare(exchange === '' ? ofQueue(routingKey) : ofExchange(exchange));
      else if (declarations.has(kind)) monitor.declare([...ofQueue(queue), ...ofExchange(exchange)]);
    }
  }

  monitor.declare([...topology.queues].flatMap(ofQueue));
  take(monitor.declared);
  monitor.rowListeners.add(take);
}
