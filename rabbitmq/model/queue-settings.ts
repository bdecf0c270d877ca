import { detailOf, numberIn, type Table, tableIn, textIn } from './tables.js';

/** The settings of a queue that decide how long it exists, and when it drops or dead-letters a message. */
export interface QueueSettings {
  type?: string | undefined;
  /** The queue is not durable, so a restart of the broker deletes it. */
  isTransient?: boolean | undefined;
  /** The queue is exclusive or auto-delete, so the broker deletes it when its consumer goes. */
  isTemporary?: boolean | undefined;
  ttlMs?: number | undefined;
  expiresMs?: number | undefined;
  maxLength?: number | undefined;
  maxBytes?: number | undefined;
  overflow?: string | undefined;
  deadLetterExchange?: string | undefined;
  deadLetterRoutingKey?: string | undefined;
}

/** Reads a queue's arguments, whose names have the prefix `x-`, or a policy's definition, whose names have none. */
export const settingsIn = (table: Table, prefix: 'x-' | ''): QueueSettings => ({
  type: textIn(table[`${prefix}queue-type`]),
  ttlMs: numberIn(table[`${prefix}message-ttl`]),
  expiresMs: numberIn(table[`${prefix}expires`]),
  maxLength: numberIn(table[`${prefix}max-length`]),
  maxBytes: numberIn(table[`${prefix}max-length-bytes`]),
  overflow: textIn(table[`${prefix}overflow`]),
  deadLetterExchange: textIn(table[`${prefix}dead-letter-exchange`]),
  deadLetterRoutingKey: textIn(table[`${prefix}dead-letter-routing-key`]),
});

export const writeSettings = (settings: QueueSettings): string => detailOf(settings);

export function readSettings(detail: string): QueueSettings {
  const table = tableIn(detail);
  return {
    type: textIn(table.type),
    isTransient: table.isTransient === true,
    isTemporary: table.isTemporary === true,
    ttlMs: numberIn(table.ttlMs),
    expiresMs: numberIn(table.expiresMs),
    // In recordings from release 1, `detail` is not JSON but only the queue's maximum length.
    maxLength: numberIn(table.maxLength ?? detail),
    maxBytes: numberIn(table.maxBytes),
    overflow: textIn(table.overflow),
    deadLetterExchange: textIn(table.deadLetterExchange),
    deadLetterRoutingKey: textIn(table.deadLetterRoutingKey),
  };
}

const lesser = (a: number | undefined, b: number | undefined): number | undefined =>
  a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);

/**
 * Combines a queue's own arguments with its policy, as RabbitMQ does. Of two limits, the lower applies. For any
 * other setting, the queue's own argument wins.
 */
export const underPolicy = (own: QueueSettings, policy: QueueSettings): QueueSettings => ({
  ...own,
  ttlMs: lesser(own.ttlMs, policy.ttlMs),
  expiresMs: lesser(own.expiresMs, policy.expiresMs),
  maxLength: lesser(own.maxLength, policy.maxLength),
  maxBytes: lesser(own.maxBytes, policy.maxBytes),
  overflow: own.overflow ?? policy.overflow,
  deadLetterExchange: own.deadLetterExchange ?? policy.deadLetterExchange,
  deadLetterRoutingKey: own.deadLetterRoutingKey ?? policy.deadLetterRoutingKey,
});
