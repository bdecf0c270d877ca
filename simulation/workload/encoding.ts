import { type BodyCodec, bodyCodec } from '../../schemas/body-codec.js';
import { confluentHeader, packedAs } from '../../base/messages/body-wrapping.js';
import { InputError, messageOf } from '../../base/errors.js';
import { parseJson } from '../../base/messages/message-variables.js';
import { hasAny } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import type { BodyFormat } from '../../schemas/generated.js';
import type { Topology } from '../../rabbitmq/model/topology.js';
import type { EditableEvents } from './event-store.js';
import type { WorkloadEvent } from './events.js';

const contentTypes = { avro: 'avro/binary', protobuf: 'application/x-protobuf' } as const;

type Target = BodyFormat & { codec: BodyCodec };

function encoded({ content, schemaId, keys }: WorkloadEvent, target: Target | undefined): Buffer {
  if (!target) return schemaId === undefined ? content : Buffer.concat([confluentHeader(schemaId), content]);
  try {
    const payload = target.codec.encode(parseJson(content.toString()));
    return schemaId === undefined ? payload : Buffer.concat([target.codec.headerFor(schemaId), payload]);
  } catch (error) {
    throw new InputError(
      `The event ${quoted(keys.join())} does not fit the schema of queue ${quoted(target.queue)}: ${messageOf(error)}`,
    );
  }
}

/** Writes each event in the schema of the queue that it is going to, where that has one, and in its `contentEncoding`. */
export function encodeBodies(
  events: EditableEvents,
  formats: readonly BodyFormat[],
  topology: Topology,
): void {
  const codecs = new Map(formats.map((format) => [format.queue, { ...format, codec: bodyCodec(format) }]));
  const targetOf = (event: WorkloadEvent): Target | undefined =>
    codecs.size > 0 ? topology.queuesOf(event).flatMap((queue) => codecs.get(queue) ?? [])[0] : undefined;
  const contentOf = (event: WorkloadEvent, target: Target | undefined): Buffer =>
    packedAs(event.properties.contentEncoding, encoded(event, target));
  if (!hasAny(events, (event) => contentOf(event, targetOf(event)) !== event.content)) return;
  events.forEach((event) => {
    const target = targetOf(event);
    event.content = contentOf(event, target);
    if (target && event.properties.contentType === 'application/json')
      event.properties.contentType = contentTypes[target.format];
  });
}
