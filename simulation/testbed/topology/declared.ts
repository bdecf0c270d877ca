import { unescape } from 'node:querystring';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import { type Declaration, declarationOf } from '../../../rabbitmq/model/declarations.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { textIn } from '../../../rabbitmq/model/tables.js';
import { quoted } from '../../../base/text.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import type { Definitions } from '../../scenario/definitions.js';

const maxExchangesInspected = 200;
const linkKinds = new Map([
  ['shovel', 'shovel'],
  ['federation-upstream', 'federation upstream'],
]);

/** Turns a definitions file into the declarations that an adapter would report if a component had made them. */
export function declarationsIn(definitions: Definitions): Declaration[] {
  const queues = definitions.queues.map(({ name, type, durable, auto_delete: autoDelete, arguments: own }) =>
    declarationOf(Method.queueDeclare, {
      queue: name,
      durable,
      autoDelete,
      arguments: { 'x-queue-type': type, ...own },
    }),
  );
  const exchanges = definitions.exchanges.map(({ name, type, arguments: own }) =>
    declarationOf(Method.exchangeDeclare, { exchange: name, type, arguments: own }),
  );
  const bindings = definitions.bindings.map(
    ({ source, destination, destination_type: type, routing_key: routingKey, arguments: own }) =>
      type === 'queue'
        ? declarationOf(Method.queueBind, {
            queue: destination,
            exchange: source,
            routingKey,
            arguments: own,
          })
        : declarationOf(Method.exchangeBind, { source, destination, routingKey, arguments: own }),
  );
  return [...queues, ...exchanges, ...bindings].filter((declaration) => declaration !== undefined);
}

/** The shovels and federation upstreams in the file that are not `followed`. The ledger must know which messages wait for one. */
export const linksIn = ({ parameters }: Definitions, followed: readonly string[] = []): Declaration[] =>
  parameters.flatMap(({ component, name, value }): Declaration[] => {
    const kind = linkKinds.get(component);
    if (kind === undefined || (component === 'shovel' && followed.includes(name))) return [];
    // An AMQP 1.0 shovel has an address in place of a queue's name.
    const addressed = textIn(value['src-address'])?.replace(/^\/(amq\/queue|queues?)\//, '');
    const queue = textIn(value['src-queue'] ?? value.queue) ?? unescape(addressed ?? '');
    const exchange = textIn(value['src-exchange'] ?? value.exchange) ?? '';
    return [{ kind: 'linkDefined', queue, exchange, detail: `${kind} ${quoted(name)}` }];
  });

/** The broker takes any name for a dead-letter exchange, and drops the dead letters if there is no such exchange. */
export async function missingDeadLetterExchanges(
  topology: Topology,
  inspector: Pick<Inspector, 'hasExchange'>,
): Promise<Declaration[]> {
  // The empty name is that of the default exchange, which is always there.
  const names = new Set(
    [...topology.queues].flatMap((queue) => topology.settingsOf(queue).deadLetterExchange || []),
  );
  const missing: Declaration[] = [];
  for (const exchange of [...names].slice(0, maxExchangesInspected)) {
    const isThere = await inspector.hasExchange(exchange).catch(() => undefined);
    if (isThere === false) missing.push({ kind: 'exchangeDeleted', exchange });
  }
  return missing;
}
