import type { HeaderConditions } from './header-conditions.js';
import { Flag } from '../../schemas/observation.js';
import { detailOf, numberIn, type Table, tableIn, textIn } from './tables.js';

/**
 * What affects a message's path through the broker, besides its exchange and routing key. It travels as JSON in the
 * `detail` of a `sent` observation.
 */
export interface Envelope {
  /** The additional routing keys in the message's CC and BCC headers. */
  cc: readonly string[];
  /** The message's `expiration` property. */
  ttlMs: number | undefined;
  /** The message's `x-delay` header. A delayed-message exchange holds the message for this long. */
  delayMs: number | undefined;
  /** The ids of the headers bindings that the message matches (`met`), and of those that it doesn't (`unmet`). */
  met: readonly number[];
  unmet: readonly number[];
}

/** The AMQP properties that affect routing and persistence, under amqplib's names. */
export interface Properties {
  headers?: object | undefined;
  expiration?: unknown;
  deliveryMode?: unknown;
}

const listIn = (field: unknown): unknown[] => (Array.isArray(field) ? field : []);

/** Works out the `detail` and the flags of a `sent` observation from the message's properties. */
export function writeEnvelope(
  exchange: string,
  { headers: table, expiration, deliveryMode }: Properties,
  conditions: HeaderConditions,
): { detail: string; flags: number } {
  const headers = table as Table | undefined;
  const flags = deliveryMode === 2 ? 0 : Flag.transient;
  const tested = conditions.test(exchange, headers);
  if ((tested ?? expiration ?? headers?.CC ?? headers?.BCC ?? headers?.['x-delay']) === undefined)
    return { detail: '', flags };
  const cc = [...listIn(headers?.CC), ...listIn(headers?.BCC)].flatMap((key) => textIn(key) ?? []);
  const timing = { ttlMs: numberIn(expiration), delayMs: numberIn(headers?.['x-delay']) };
  return { detail: detailOf({ ...(cc.length > 0 && { cc }), ...timing, ...tested }), flags };
}

export function readEnvelope(detail = ''): Envelope {
  const { cc, ttlMs, delayMs, met, unmet } = tableIn(detail);
  const ids = (field: unknown): number[] => listIn(field).flatMap((id) => numberIn(id) ?? []);
  return {
    cc: listIn(cc).flatMap((key) => textIn(key) ?? []),
    ttlMs: numberIn(ttlMs),
    delayMs: numberIn(delayMs),
    met: ids(met),
    unmet: ids(unmet),
  };
}

/**
 * The entries of a delivery's `x-death` header, latest first. Each names a queue that dead-lettered the message,
 * and why.
 */
export const deathsOf = ({ headers }: Properties): { queue: string; reason: string }[] =>
  listIn((headers as Table | undefined)?.['x-death']).map((death) => ({
    queue: textIn((death as Table | null)?.queue) ?? '',
    reason: textIn((death as Table | null)?.reason) ?? '',
  }));
