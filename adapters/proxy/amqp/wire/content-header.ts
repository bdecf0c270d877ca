import { originHeader } from '../../../../schemas/origin.js';
import { FieldReader, shortString, type FieldTable, writeLong } from './fields.js';
import { Frame, frameOverhead, payloadStart } from './frames.js';

const flagsAt = payloadStart + 12;
/** A bit in the first byte of the flags. */
const hasHeaders = 0x20;

/** The frames that we change are written one after another into this. A part of it is never used twice. */
let slab = Buffer.alloc(0);
let slabUsed = 0;
const slabBytes = 16 * 1024;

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
  /** The offsets of the table of headers (or of where it would be), and of our entry in it. */
  #tableFrom = 0;
  #tableTo = 0;
  #originFrom = 0;
  #originTo = 0;

  constructor(frame: Frame) {
    const fields = new FieldReader(frame, payloadStart + 4);
    this.frame = frame;
    this.bodyBytes = fields.longLong();
    const flags = fields.short();
    // The table's place is needed even if there is none, so the first three are always visited.
    for (let index = 0; index < layout.length && (index < 3 || flags & (0xffff >> index)); index++) {
      const [name, type] = layout[index] as (typeof layout)[number];
      const from = fields.offset;
      if (flags & (0x8000 >> index)) (this.properties as FieldTable)[name] = this.#read(fields, type);
      if (type === 'table') [this.#tableFrom, this.#tableTo] = [from, fields.offset];
    }
  }

  #read(fields: FieldReader, type: (typeof layout)[number][1]): unknown {
    if (type === 'text') return fields.shortString();
    if (type === 'octet') return fields.octet();
    if (type === 'time') return fields.longLong();
    return fields.table((name, from, to) => {
      if (name === originHeader) [this.#originFrom, this.#originTo] = [from, to];
    });
  }

  /** Returns the frame with our header added, or unchanged if the header would make it larger than `frameMax`. */
  stamped(origin: string, frameMax: number): Frame {
    const value = this.properties.headers ? origin : origin + noTableMark;
    const valueBytes = Buffer.byteLength(value);
    const entryBytes = originName.length + 4 + valueBytes;
    const frame = this.#withRoomFor(entryBytes, false);
    const { bytes, to } = frame;
    const entryAt = to - (this.frame.to - this.#tableTo) - entryBytes;
    const lengthAt = copy(originName, 0, originName.length, bytes, entryAt);
    bytes.write(value, writeLong(bytes, valueBytes, lengthAt));
    return frame.length <= frameMax ? frame : this.frame;
  }

  unstamped(): Frame {
    if (this.#originTo === 0) return this.frame;
    const origin = this.properties.headers?.[originHeader];
    const hadNoTable = typeof origin === 'string' && origin.endsWith(noTableMark);
    return this.#withRoomFor(0, hadNoTable);
  }

  /** Copies the frame without our entry, and with room for `extraBytes` at the end of its table. */
  #withRoomFor(extraBytes: number, dropsEmptyTable: boolean): Frame {
    const { bytes: source, from, to, length: oldLength } = this.frame;
    const [tableFrom, tableTo] = [this.#tableFrom, this.#tableTo];
    const entriesFrom = Math.min(tableFrom + 4, tableTo);
    const [cutFrom, cutTo] = [this.#originFrom || tableTo, this.#originTo || tableTo];
    const entryBytes = tableTo - entriesFrom - (cutTo - cutFrom) + extraBytes;
    const hasTable = entryBytes > 0 || !dropsEmptyTable;
    const length = oldLength - (tableTo - tableFrom) + (hasTable ? 4 + entryBytes : 0);
    if (slabUsed + length > slab.length)
      [slab, slabUsed] = [Buffer.allocUnsafeSlow(Math.max(slabBytes, length)), 0];
    const start = slabUsed;
    slabUsed += length;
    let at = copy(source, from, tableFrom, slab, start);
    if (hasTable) at = writeLong(slab, entryBytes, at);
    at = copy(source, cutTo, tableTo, slab, copy(source, entriesFrom, cutFrom, slab, at));
    copy(source, tableTo, to, slab, at + extraBytes);
    const highFlags = source[from + flagsAt] as number;
    slab[start + flagsAt] = hasTable ? highFlags | hasHeaders : highFlags & ~hasHeaders;
    writeLong(slab, length - frameOverhead, start + 3);
    return new Frame(slab, start, slabUsed);
  }
}

/** Returns where the copy ends. For the few dozen bytes of most headers, a loop is faster than a Buffer's `copy`. */
function copy(source: Buffer, from: number, to: number, target: Buffer, offset: number): number {
  let at = offset;
  for (let index = from; index < to; index++) target[at++] = source[index] as number;
  return at;
}
