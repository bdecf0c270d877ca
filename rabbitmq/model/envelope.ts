import type { HeaderConditions } from './header-conditions.js';
import { Flag } from '../../schemas/observation.js';
import { detailOf, numberIn, type Table, tableIn, textIn } from './tables.js';

/** What decides a message's way through the broker, beside its exchange and routing key. It is a publish's `detail`. */
export interface Envelope {
  /** The further routing keys of its CC and BCC headers. */
  cc: readonly string[];
  /** Its expiration. */
  ttlMs: number | undefined;
  /** Its `x-delay` header, for which a delayed exchange holds it. */
  delayMs: number | undefined;
  /** The ids of the binding conditions that its headers meet, and of those that they fail. */
  met: readonly number[];
  unmet: readonly number[];
}

/** The AMQP properties that matter here, by amqplib's names. */
export interface Properties {
  headers?: object | undefined;
  expiration?: unknown;
  deliveryMode?: unknown;
}

const listIn = (field: unknown): unknown[] => (Array.isArray(field) ? field : []);

/** The `detail` and the flags that a publish gets from its properties. */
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

/** The entries of a delivery's `x-death` header, the latest first: each queue that gave it up, and why. */
export const deathsOf = ({ headers }: Properties): { queue: string; reason: string }[] =>
  listIn((headers as Table | undefined)?.['x-death']).map((death) => ({
    queue: textIn((death as Table | null)?.queue) ?? '',
    reason: textIn((death as Table | null)?.reason) ?? '',
  }));
