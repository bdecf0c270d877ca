import { crc32 } from 'node:zlib';
import type { Message } from '../../base/messages/message-variables.js';
import { deathsOf } from '../../rabbitmq/model/envelope.js';
import { Flag, type Observation, observation } from '../../schemas/observation.js';
import { messageId, originHeader, parseOrigin, staleRun, stampOrigin } from '../../schemas/origin.js';
import type { Identity } from '../../reporting/batcher.js';
import { messageOutputId, type OutputLog } from '../../reporting/output-log.js';
import type { MessageReader } from './message-reader.js';

/** Who is observing, and the number and time that the observation will have. */
export interface ObservationContext {
  identity: Identity;
  reader: MessageReader;
  outputs?: OutputLog | undefined;
  component: string;
  number: number;
  timeMs: number;
}

export const traceIdOf = (header: unknown): string | undefined =>
  typeof header === 'string' ? /^[\da-f]{2}-([\da-f]{32})-/.exec(header)?.[1] : undefined;

/**
 * Returns the observation of a publish, and the header that tells its consumer which lifecycles it belongs to. Its keys
 * are those in the message itself, or else those of its parents, or else `fallbackKeys`. With none of these, the
 * message starts a new lifecycle.
 *
 * @param parents The deliveries that caused the publish.
 */
export function observePublish(
  { identity, reader, component, number, timeMs }: ObservationContext,
  message: Message,
  parents: readonly Observation[],
  fallbackKeys?: readonly string[],
): { row: Observation; header: string } {
  const id = messageId(identity.incarnation, number);
  const isStale = parents.length > 0 && parents.every((parent) => parent.flags & Flag.stale);
  const inherited = parents.length > 1 ? [...new Set(parents.flatMap(({ keys }) => keys))] : parents[0]?.keys;
  const { keys: stated, group, keyField } = reader.readPublish(component, message);
  const keys = isStale ? [] : (stated ?? inherited ?? fallbackKeys ?? [id]);

  const run = isStale ? staleRun : identity.run;
  const { header, isBundled } = stampOrigin({
    run,
    incarnation: identity.incarnation,
    number,
    component,
    keys,
  });
  const envelope = reader.envelopeOf(message);
  const flags = envelope.flags | (parents.length === 0 ? Flag.root : 0) | (isBundled ? Flag.bundled : 0);
  const row = observation({
    kind: 'sent',
    subject: number,
    timeMs,
    component,
    exchange: message.exchange,
    routingKey: message.routingKey,
    peer: keyField,
    flags,
    keys,
    group,
    detail: keys.length > 0 ? envelope.detail : '',
    digest: keys.length > 0 ? crc32(message.content) | 0 : 0,
    parents: parents.map((parent) => parent.subject),
  });
  return { row, header };
}

function deathFlags({ properties }: Message, queue: string): number {
  const deaths = deathsOf(properties);
  const reason = deaths[0]?.reason;
  const hasComeBack = deaths.some((death) => death.reason === 'rejected' && death.queue === queue);
  return (
    Flag.deadLettered |
    (reason === 'expired' ? Flag.expired : reason === 'maxlen' ? Flag.overflowed : 0) |
    (hasComeBack ? Flag.cameBack : 0)
  );
}

/**
 * Returns the observation of a delivery. Its keys are those in the message itself, or else those in the sender's
 * header, or else its trace id. With none of these, it gets a made-up key and is marked as anonymous.
 */
export function observeDelivery(
  { identity, reader, outputs, component, number, timeMs }: ObservationContext,
  message: Message,
  queue: string,
): Observation {
  const headers = (message.properties.headers ?? {}) as Record<string, unknown>;
  const origin = parseOrigin(headers[originHeader]);
  const { keys: stated, flags, matches, undecided, detail, group } = reader.read(component, queue, message);
  const isStale = origin !== undefined && origin.run !== identity.run;
  const traceId = traceIdOf(headers.traceparent);
  const known = stated ?? origin?.keys ?? (traceId === undefined ? undefined : [traceId]);
  if (known) reader.learnKeys(known);
  const digest = reader.hasRunRules ? crc32(message.content) | 0 : 0;
  if (outputs && known?.length === 1 && reader.isEnd(component))
    outputs.add(messageOutputId(known.join(), digest), reader.fieldsOf(queue, message));
  return observation({
    kind: 'received',
    subject: number,
    timeMs,
    component,
    queue,
    exchange: message.exchange,
    routingKey: message.routingKey,
    peer: origin?.component ?? '',
    originIncarnation: origin?.incarnation ?? '',
    originNumber: origin?.number ?? 0,
    keys: isStale ? [] : (known ?? [messageId(identity.incarnation, number)]),
    flags:
      flags |
      (isStale ? Flag.stale : 0) |
      (known ? 0 : Flag.anonymous) |
      (headers['x-death'] ? deathFlags(message, queue) : 0),
    matches,
    undecided,
    detail,
    group,
    digest,
    bytes: message.content.length,
  });
}

/**
 * Updates a delivery's row after a fault has changed its body. The conditions and `valid` are evaluated again on the
 * new body, but the keys are kept, so that the delivery stays in its lifecycle.
 */
export function tamper(
  context: ObservationContext,
  row: Observation,
  message: Message,
  content: Buffer,
): void {
  const { exchange, routingKey, properties } = message;
  const { matches, undecided, digest, flags } = observeDelivery(
    context,
    { exchange, routingKey, properties, content },
    row.queue,
  );
  const validity = Flag.invalid | Flag.unchecked;
  Object.assign(row, {
    matches,
    undecided,
    digest,
    flags: (row.flags & ~validity) | (flags & validity) | Flag.tampered,
  });
}
