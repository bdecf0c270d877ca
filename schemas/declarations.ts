import { Flag, type Observation } from './observation.js';
import { Method } from './methods.js';

/** The fields that we read, of any method. */
export interface MethodFields {
  prefetchCount?: number;
  queue?: string;
  exchange?: string;
  source?: string;
  destination?: string;
  routingKey?: string;
  type?: string;
  passive?: boolean;
  noAck?: boolean;
  consumerTag?: string;
  deliveryTag?: number;
  multiple?: boolean;
  requeue?: boolean;
  arguments?: Record<string, unknown>;
}

export type Declaration = Pick<Observation, 'kind'> & Partial<Observation>;

const text = (value: unknown): string =>
  typeof value === 'string' || Buffer.isBuffer(value) ? String(value) : '';

/** What a request that the broker granted says about the topology. */
export function declarationOf(method: number, fields: MethodFields): Declaration | undefined {
  const { queue = '', exchange = '', routingKey = '', arguments: extra = {} } = fields;
  if (fields.passive) return undefined;
  switch (method) {
    case Method.exchangeDeclare:
      return {
        kind: 'exchangeDeclared',
        exchange,
        detail: fields.type ?? 'direct',
        peer: text(extra['alternate-exchange']),
      };
    case Method.exchangeBind:
      return {
        kind: 'exchangeBound',
        exchange: fields.source ?? '',
        peer: fields.destination ?? '',
        routingKey,
      };
    case Method.queueBind:
      return { kind: 'queueBound', queue, exchange, routingKey };
    case Method.queueDeclare:
      return {
        kind: 'queueDeclared',
        queue,
        exchange: text(extra['x-dead-letter-exchange']),
        routingKey: text(extra['x-dead-letter-routing-key']),
        detail: typeof extra['x-max-length'] === 'number' ? String(extra['x-max-length']) : '',
        flags:
          (extra['x-dead-letter-exchange'] === undefined ? 0 : Flag.deadLetters) |
          (extra['x-max-priority'] ? Flag.prioritized : 0) |
          (extra['x-single-active-consumer'] ? Flag.singleActive : 0),
      };
    default:
      return undefined;
  }
}
