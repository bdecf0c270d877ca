import { crc32 } from 'node:zlib';
import type { Message } from '../../base/messages/message-variables.js';
import { deathsOf } from '../../rabbitmq/model/envelope.js';
import { Flag, type Observation, observation } from '../../schemas/observation.js';
import { messageId, originHeader, parseOrigin, staleRun, stampOrigin } from '../../schemas/origin.js';
import type { Identity } from '../../reporting/batcher.js';
import type { Reader } from './reading.js';

/** Who is observing, and the number and time that the observation will have. */
export interface Observer {
  identity: Identity;
  reader: Reader;
  component: string;
  number: number;
  timeMs: number;
}

export const traceIdOf = (header: unknown): string | undefined =>
  typeof header === 'string' ? /^[\da-f]{2}-([\da-f]{32})-/.exec(header)?.[1] : undefined;

/** The lifecycles of an outgoing message, and the header that carries them on. With no key, no parent and no `otherwise`, it starts one. */
export function observePublish(
  { identity, reader, component, number, timeMs }: Observer,
  message: Message,
  parents: readonly Observation[],
  otherwise?: readonly string[],
): { row: Observation; header: string } {
  const id = messageId(identity.incarnation, number);
  const isStale = parents.length > 0 && parents.every((parent) => parent.flags & Flag.stale);
  const inherited = parents.length > 1 ? [...new Set(parents.flatMap(({ keys }) => keys))] : parents[0]?.keys;
  const { keys: stated, group, keyField } = reader.readPublish(component, message);
  const keys = isStale ? [] : (stated ?? inherited ?? otherwise ?? [id]);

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

function deathFlags({ properties }: Message): number {
  const reason = deathsOf(properties)[0]?.reason;
  return (
    Flag.deadLettered | (reason === 'expired' ? Flag.expired : reason === 'maxlen' ? Flag.overflowed : 0)
  );
}

export function observeDelivery(
  { identity, reader, component, number, timeMs }: Observer,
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
      (headers['x-death'] ? deathFlags(message) : 0),
    matches,
    undecided,
    detail,
    group,
    digest: reader.isRuled ? crc32(message.content) | 0 : 0,
  });
}

/** The delivery stays in its lifecycle, whatever the new body says, and is judged by that body. */
export function tamper(observer: Observer, row: Observation, message: Message, content: Buffer): void {
  const { exchange, routingKey, properties } = message;
  const { matches, undecided, digest, flags } = observeDelivery(
    observer,
    { exchange, routingKey, properties, content },
    row.queue,
  );
  const verdicts = Flag.invalid | Flag.unchecked;
  Object.assign(row, {
    matches,
    undecided,
    digest,
    flags: (row.flags & ~verdicts) | (flags & verdicts) | Flag.tampered,
  });
}
