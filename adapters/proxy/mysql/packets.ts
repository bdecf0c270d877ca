// The packets of MySQL's protocol, and the ways in which numbers and strings are written in them.
import type { ByteBuffer } from '../dependency/byte-buffer.js';

/** Three bytes of length, and a sequence id that starts at 0 with each command. */
export const headerBytes = 4;
/** A payload of exactly this length goes on in the next packet. */
export const maxPayloadBytes = 0xff_ffff;

/** The first bytes of the server's packets. `end` also starts a request to switch the way of logging in. */
export const marks = { ok: 0x00, moreData: 0x01, localFile: 0xfb, end: 0xfe, error: 0xff };

export const commands = {
  quit: 0x01,
  query: 0x03,
  fieldList: 0x04,
  processInfo: 0x0a,
  ping: 0x0e,
  changeUser: 0x11,
  binlogDump: 0x12,
  prepare: 0x16,
  execute: 0x17,
  longData: 0x18,
  close: 0x19,
  reset: 0x1a,
  fetch: 0x1c,
  binlogDumpGtid: 0x1e,
  resetConnection: 0x1f,
  replicaAck: 0xef,
  bulkExecute: 0xfa,
};

export const statusFlags = {
  inTransaction: 0x0001,
  autocommit: 0x0002,
  moreResults: 0x0008,
  cursorExists: 0x0040,
  noBackslashEscapes: 0x0200,
  /** Only MariaDB reports this. */
  ansiQuotes: 0x8000,
};

export function packet(sequence: number, ...parts: Buffer[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(headerBytes), ...parts]);
  bytes.writeUIntLE(bytes.length - headerBytes, 0, 3);
  bytes[3] = sequence & 0xff;
  return bytes;
}

export const sequenceOf = (bytes: Buffer): number => bytes[3] ?? 0;

/** The length of the payload of the packet at an offset, or undefined if its header has not arrived. */
export function payloadLengthAt(buffer: ByteBuffer, at: number): number | undefined {
  if (buffer.bufferedBytes < at + headerBytes) return undefined;
  return (buffer.at(at) ?? 0) | ((buffer.at(at + 1) ?? 0) << 8) | ((buffer.at(at + 2) ?? 0) << 16);
}

/** Reads a packet from left to right. Past the end it gives zeros and sets `isShort`, since bad packets are for the peer to refuse. */
export class Payload {
  offset: number;
  isShort = false;
  readonly #packet: Buffer;

  /** By default it starts after the byte that says which kind of packet this is. */
  constructor(bytes: Buffer, offset = headerBytes + 1) {
    this.#packet = bytes;
    this.offset = offset;
  }

  get restBytes(): number {
    return Math.max(0, this.#packet.length - this.offset);
  }

  bytes(length = this.restBytes): Buffer {
    this.isShort ||= length > this.restBytes;
    return this.#packet.subarray(this.offset, (this.offset += Math.min(length, this.restBytes)));
  }

  integer(length: number): number {
    this.isShort ||= length > this.restBytes;
    let value = 0;
    for (let at = length - 1; at >= 0; at--) value = value * 256 + (this.#packet[this.offset + at] ?? 0);
    this.offset += length;
    return value;
  }

  /** A length-encoded integer. */
  count(): number {
    const first = this.integer(1);
    return first < 0xfc ? first : this.integer(first === 0xfc ? 2 : first === 0xfd ? 3 : 8);
  }

  /** A length-encoded string. */
  counted(): Buffer {
    return this.bytes(this.count());
  }

  /** A string that ends with a zero byte. */
  terminated(): string {
    const end = this.#packet.indexOf(0, this.offset);
    const text = this.bytes(end < 0 ? this.restBytes : end - this.offset).toString('latin1');
    this.integer(1);
    return text;
  }
}

/** How a statement, or one of its result sets, ended well. */
export interface Result {
  status: number;
  warnings: number;
  /** For a result set, the number of its rows. */
  rows: number;
  isResultSet: boolean;
  /** A sentence such as "Records: 3  Duplicates: 1  Warnings: 0", in the server's language. */
  info: string;
}

export function readOk(bytes: Buffer): Result {
  const payload = new Payload(bytes);
  const rows = payload.count();
  payload.count();
  const [status, warnings] = [payload.integer(2), payload.integer(2)];
  return { status, warnings, rows, isResultSet: false, info: payload.counted().toString('latin1', 0, 200) };
}

export function readEof(bytes: Buffer): Result {
  const payload = new Payload(bytes);
  const [warnings, status] = [payload.integer(2), payload.integer(2)];
  return { status, warnings, rows: 0, isResultSet: true, info: '' };
}
