import { isIdName } from '../../../base/field-names.js';
import { maxKeyLength, type Message, MessageVariables } from '../../../base/messages/message-variables.js';
import { originHeader } from '../../../schemas/origin.js';
import { mapScalars } from '../../workload/samples/fields.js';

/** A message's scalars, each under the expression that reads it. */
export type Fields = ReadonlyMap<string, unknown>;

const maxFields = 500;
const known = new WeakMap<Message, Fields>();

function bodyOf(message: Message): unknown {
  try {
    return new MessageVariables(message).body;
  } catch {
    // It is too large to unpack, so no expression could read it either.
    return undefined;
  }
}

export function fieldsOf(message: Message): Fields {
  const cached = known.get(message);
  if (cached) return cached;
  const { headers = {}, ...properties } = message.properties;
  const { [originHeader]: _origin, 'x-death': _deaths, ...own } = headers as Record<string, unknown>;
  const { exchange, routingKey } = message;
  const fields = new Map<string, unknown>();
  for (const [name, part] of Object.entries({ headers: own, properties, body: bodyOf(message) }))
    mapScalars(
      part,
      name,
      (value, path) => fields.size < maxFields && value !== undefined && fields.set(path, value),
    );
  fields.set('routingKey', routingKey).set('exchange', exchange);
  known.set(message, fields);
  return fields;
}

/** The key that a value would be. A fraction, a time and a binary body can't be one. */
export function keyOf(value: unknown): string | undefined {
  if (typeof value === 'bigint' || Number.isInteger(value)) return String(value);
  const isText = typeof value === 'string' && value !== '' && value.length <= maxKeyLength;
  return isText && !/[\0\ufffd]|^\d{4}-\d\d-\d\d[T ]\d\d:/.test(value) ? value : undefined;
}

/** `orderId` for `body.data.orderId`, and nothing for `body[0][0]`. */
export const lastNameOf = (path: string): string =>
  /(?:\.(\w+)|\['([^']*)'\])$/.exec(path)?.slice(1).join('') ?? '';

/** For a field in a list, such as `body.orders[2].id`, the expression that reads it in every item. */
export function acrossList(path: string): string | undefined {
  const [, list, rest] = /^(body.*)\[\d+\]((?:\.\w+|\['[^']*'\])*)$/.exec(path) ?? [];
  // The arguments of a task are no batch.
  if (list === 'body[0]' || list === 'body.args') return undefined;
  return list && (rest ? `${list}.map(item, item${rest})` : list);
}

/** What a value is there for, from the best kind of key to the worst. */
export const roles = ['businessId', 'businessValue', 'envelopeId', 'traceId', 'other'] as const;
export type Role = (typeof roles)[number];

/** A field at the top of a body that only an envelope has: NestJS's, CloudEvents', MassTransit's or Celery's. */
const envelopeMarks = /^body\.(pattern|specversion|messageType\[0\]|task)$/;
const envelopeId =
  /^(message|correlation|causation|conversation|initiator|request|event|task|root|parent|group)[_-]?id$|^(x-)?(request|correlation|message)-id$|^idempotency-?key$|^(ce[-_]|cloudEvents[:_])id$/i;

export function roleOf(path: string, fields: Fields): Role {
  const [name, value] = [lastNameOf(path), fields.get(path)];
  if (/trace|span|^b3$|diagnostic-id|activity-id/i.test(name)) return 'traceId';
  const isEnvelopes =
    name === 'id' &&
    (path === 'headers.id' ||
      (path === 'body.id' && [...fields.keys()].some((each) => envelopeMarks.test(each))));
  if (isEnvelopes || envelopeId.test(name)) return 'envelopeId';
  if (
    /^(properties|exchange|routingKey)/.test(path) ||
    /repr$|time|date|_at$/i.test(name) ||
    /[a-z]At$/.test(name)
  )
    return 'other';
  if (isIdName(name)) return 'businessId';
  const looksLikeId = typeof value === 'string' && /^[\w.:#/-]*\d[\w.:#/-]*$/.test(value);
  // The whole body, or the first argument of a task.
  return looksLikeId || /^body((\.args|\.data|\[0\])\[0\]|\.data)?$/.test(path) ? 'businessValue' : 'other';
}
