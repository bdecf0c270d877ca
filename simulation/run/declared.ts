import { RE2JS } from 're2js';
import { type Declaration, declarationOf } from '../../schemas/declarations.js';
import { Method } from '../../schemas/methods.js';
import type { Definitions } from '../scenario/definitions.js';

/** RabbitMQ applies the one matching policy of the highest priority. */
function policyFor(
  { policies }: Definitions,
  name: string,
  kind: 'queues' | 'exchanges',
): Record<string, unknown> {
  const matches = (pattern: string): boolean => {
    try {
      return RE2JS.compile(pattern).matcher(name).find();
    } catch {
      // RabbitMQ's patterns can look ahead, which RE2 can't. The ledger then goes without this policy.
      return false;
    }
  };
  const applying = policies.filter(
    (policy) =>
      (policy['apply-to'] === 'all' || policy['apply-to'].endsWith(kind)) && matches(policy.pattern),
  );
  return applying.toSorted((a, b) => b.priority - a.priority)[0]?.definition ?? {};
}

/** What an adapter would have observed, had a component declared all this itself. */
export function declarationsIn(definitions: Definitions): Declaration[] {
  const queues = definitions.queues.map(({ name, arguments: own }) => {
    const inherited = Object.entries(policyFor(definitions, name, 'queues')).map(
      ([key, value]) => [`x-${key}`, value] as const,
    );
    return declarationOf(Method.queueDeclare, {
      queue: name,
      arguments: { ...Object.fromEntries(inherited), ...own },
    });
  });
  const exchanges = definitions.exchanges.map(({ name, type, arguments: own }) =>
    declarationOf(Method.exchangeDeclare, {
      exchange: name,
      type,
      arguments: { ...policyFor(definitions, name, 'exchanges'), ...own },
    }),
  );
  const bindings = definitions.bindings.map(
    ({ source, destination, destination_type: type, routing_key: routingKey }) =>
      type === 'queue'
        ? declarationOf(Method.queueBind, { queue: destination, exchange: source, routingKey })
        : declarationOf(Method.exchangeBind, { source, destination, routingKey }),
  );
  return [...queues, ...exchanges, ...bindings].filter((declaration) => declaration !== undefined);
}
