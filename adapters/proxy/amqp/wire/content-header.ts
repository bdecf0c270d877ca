import { originHeader } from '../../../../schemas/origin.js';
import { FieldReader, shortString, type FieldTable, unsigned } from './fields.js';
import { type Frame, frameOverhead, payloadStart } from './frames.js';

const flagsAt = payloadStart + 12;
const hasHeaders = 0x2000;

/**
 * A message's properties in the order of their flags, from the highest bit down. They have amqplib's names, so that one
 * expression works with both the probe and the proxy.
 */
const layout = [
  ['contentType', 'text'],
  ['contentEncoding', 'text'],
  ['headers', 'table'],
  ['deliveryMode', 'octet'],
  ['priority', 'octet'],
  ['correlationId', 'text'],
  ['replyTo', 'text'],
  ['expiration', 'text'],
  ['messageId', 'text'],
  ['timestamp', 'time'],
  ['type', 'text'],
  ['userId', 'text'],
  ['appId', 'text'],
  ['clusterId', 'text'],
] as const;

const originName = Buffer.concat([shortString(originHeader), Buffer.from('S')]);

/**
 * Added to our header's value if the publisher sent no table of headers, so that the consumer's side can remove the
 * table again. The value is JSON, which ignores a trailing space.
 */
const noTableMark = ' ';

/**
 * A message's content header frame. It can add and remove the x-eventsim header, and leaves every other byte as it was.
 */
export class ContentHeader {
  readonly frame: Frame;
  readonly bodyBytes: number;
  readonly properties: { headers?: FieldTable; [name: string]: unknown } = {};
  /** The offsets in the frame of the table of headers (or of where it would be), and of our entry in it. */
  #table: [from: number, to: number] = [0, 0];
  #origin: [from: number, to: number] | undefined;

  constructor(frame: Frame) {
    const fields = new FieldReader(frame, payloadStart + 4);
    this.frame = frame;
    this.bodyBytes = fields.longLong();
    const flags = fields.short();
    let mask = 0x8000;
    for (const [name, type] of layout) {
      const from = fields.offset;
      if (flags & mask) (this.properties as FieldTable)[name] = this.#read(fields, type);
      if (type === 'table') this.#table = [from, fields.offset];
      mask >>= 1;
    }
  }

  #read(fields: FieldReader, type: (typeof layout)[number][1]): unknown {
    if (type === 'text') return fields.shortString();
    if (type === 'octet') return fields.octet();
    if (type === 'time') return fields.longLong();
    return fields.table((name, from, to) => {
      if (name === originHeader) this.#origin = [from, to];
    });
  }

  /** Returns the frame with our header added, or unchanged if the header would make it larger than `frameMax`. */
  stamped(origin: string, frameMax: number): Frame {
    const value = Buffer.from(this.properties.headers ? origin : origin + noTableMark);
    const frame = this.#withEntries([...this.#otherEntries(), originName, unsigned(value.length, 4), value]);
    return frame.length <= frameMax ? frame : this.frame;
  }

  unstamped(): Frame {
    if (!this.#origin) return this.frame;
    const entries = this.#otherEntries();
    const origin = this.properties.headers?.[originHeader];
    const hadNoTable = typeof origin === 'string' && origin.endsWith(noTableMark);
    return this.#withEntries(hadNoTable && entries.every(({ length }) => length === 0) ? undefined : entries);
  }

  #otherEntries(): Buffer[] {
    const [from, to] = this.#table;
    if (from === to) return [];
    const [cutFrom, cutTo] = this.#origin ?? [to, to];
    return [this.frame.subarray(from + 4, cutFrom), this.frame.subarray(cutTo, to)];
  }

  #withEntries(entries: Buffer[] | undefined): Frame {
    const [from, to] = this.#table;
    const table = entries
      ? [
          unsigned(
            entries.reduce((sum, { length }) => sum + length, 0),
            4,
          ),
          ...entries,
        ]
      : [];
    const frame = Buffer.concat([this.frame.subarray(0, from), ...table, this.frame.subarray(to)]);
    const flags = frame.readUInt16BE(flagsAt);
    frame.writeUInt16BE(entries ? flags | hasHeaders : flags & ~hasHeaders, flagsAt);
    frame.writeUInt32BE(frame.length - frameOverhead, 3);
    return frame;
  }
}
