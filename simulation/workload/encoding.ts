import { bodyCodec } from '../../runtime/body-codec.js';
import { InputError, messageOf } from '../../schemas/errors.js';
import { parseJson } from '../../runtime/message-variables.js';
import { quoted } from '../../schemas/text.js';
import type { BodyFormat } from '../../schemas/generated.js';
import type { Topology } from '../../schemas/topology.js';
import type { WorkloadEvent } from './events.js';

const contentTypes = { avro: 'avro/binary', protobuf: 'application/x-protobuf' } as const;

/** Writes each event in the schema of the queue that it is going to, where that has one. */
export function encodeBodies(
  events: readonly WorkloadEvent[],
  formats: readonly BodyFormat[],
  topology: Topology,
): void {
  const codecs = new Map(formats.map((format) => [format.queue, { ...format, codec: bodyCodec(format) }]));
  for (const event of codecs.size > 0 ? events : []) {
    const [target] = topology.queuesOf(event).flatMap((queue) => codecs.get(queue) ?? []);
    if (!target) continue;
    try {
      event.content = target.codec.encode(parseJson(event.content.toString()));
    } catch (error) {
      throw new InputError(
        `The event ${quoted(event.keys.join())} does not fit the schema of queue ${quoted(target.queue)}: ${messageOf(error)}`,
      );
    }
    if (event.properties.contentType === 'application/json')
      event.properties.contentType = contentTypes[target.format];
  }
}
