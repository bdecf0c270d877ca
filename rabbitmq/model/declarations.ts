import { conditionOf } from './header-conditions.js';
import { Method } from './methods.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { settingsIn, writeSettings } from './queue-settings.js';
import { type Table, textIn } from './tables.js';

/** The fields of AMQP methods that adapters read. Each method has only some of them. */
export interface MethodFields {
  prefetchCount?: number;
  queue?: string;
  exchange?: string;
  source?: string;
  destination?: string;
  routingKey?: string;
  type?: string;
  passive?: boolean;
  durable?: boolean;
  exclusive?: boolean;
  autoDelete?: boolean;
  noAck?: boolean;
  consumerTag?: string;
  deliveryTag?: number;
  multiple?: boolean;
  requeue?: boolean;
  arguments?: Table;
}

export type Declaration = Pick<Observation, 'kind'> & Partial<Observation>;

/**
 * The observation to report for a request that changes the topology, once the broker has granted it. Returns
 * undefined for any other request.
 */
export function declarationOf(method: number, fields: MethodFields): Declaration | undefined {
  const { queue = '', exchange = '', routingKey = '' } = fields;
  const extra = fields.arguments ?? {};
  if (fields.passive) return undefined;
  switch (method) {
    case Method.exchangeDeclare:
      return {
        kind: 'exchangeDeclared',
        exchange,
        detail: fields.type ?? 'direct',
        peer: textIn(extra['alternate-exchange']) ?? '',
        routingKey: textIn(extra['x-delayed-type']) ?? '',
      };
    case Method.exchangeDelete:
      return { kind: 'exchangeDeleted', exchange };
    case Method.exchangeBind:
    case Method.exchangeUnbind:
      return {
        kind: method === Method.exchangeBind ? 'exchangeBound' : 'exchangeUnbound',
        exchange: fields.source ?? '',
        peer: fields.destination ?? '',
        routingKey,
        detail: conditionOf(extra),
      };
    case Method.queueBind:
    case Method.queueUnbind: {
      const kind = method === Method.queueBind ? 'queueBound' : 'queueUnbound';
      return { kind, queue, exchange, routingKey, detail: conditionOf(extra) };
    }
    case Method.queueDeclare: {
      const { deadLetterExchange, deadLetterRoutingKey, ...settings } = settingsIn(extra, 'x-');
      return {
        kind: 'queueDeclared',
        queue,
        exchange: deadLetterExchange ?? '',
        routingKey: deadLetterRoutingKey ?? '',
        detail: writeSettings({
          ...settings,
          isTransient: fields.durable === false || undefined,
          isTemporary: fields.exclusive || fields.autoDelete || undefined,
        }),
        flags:
          (deadLetterExchange === undefined ? 0 : Flag.deadLetters) |
          (extra['x-max-priority'] ? Flag.prioritized : 0) |
          (extra['x-single-active-consumer'] ? Flag.singleActive : 0),
      };
    }
    case Method.queueDelete:
      return { kind: 'queueDeleted', queue };
    case Method.consume: {
      const offset = extra['x-stream-offset'];
      if (offset === undefined) return undefined;
      return { kind: 'streamRead', queue, detail: textIn(offset) ?? 'a number or a time' };
    }
    default:
      return undefined;
  }
}
