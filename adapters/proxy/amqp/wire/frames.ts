/** Thrown when a peer breaks the protocol. The proxy then closes that peer's connection, and no other. */
export class ProtocolError extends Error {}

export const FrameType = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;

/** A frame's type, channel and size come before its payload, and one end byte comes after it. */
export const payloadStart = 7;
export const frameOverhead = 8;
const frameEnd = 0xce;

/** A whole frame, as it was on the wire. */
export type Frame = Buffer;

export const channelOf = (frame: Frame): number => frame.readUInt16BE(1);

/** Returns the class id and the method id as one number, or 0 if this is not a method frame. */
export const methodOf = (frame: Frame): number =>
  frame[0] === FrameType.method && frame.length >= frameOverhead + 4 ? frame.readUInt32BE(payloadStart) : 0;

export function buildFrame(type: number, channel: number, ...parts: Buffer[]): Frame {
  const frame = Buffer.concat([Buffer.allocUnsafe(payloadStart), ...parts, Buffer.of(frameEnd)]);
  frame[0] = type;
  frame.writeUInt16BE(channel, 1);
  frame.writeUInt32BE(frame.length - frameOverhead, 3);
  return frame;
}

/** Cuts a stream into frames, however its bytes arrive. */
export class FrameParser {
  maxPayloadBytes: number;
  #bytes: Buffer = Buffer.alloc(0);
  #offset = 0;
  /**
   * Chunks are joined only when a whole frame has arrived, so that a large frame is copied once and not once per chunk.
   */
  #later: Buffer[] = [];
  #laterBytes = 0;

  constructor(maxPayloadBytes: number) {
    this.maxPayloadBytes = maxPayloadBytes;
  }

  get bufferedBytes(): number {
    return this.#bytes.length - this.#offset + this.#laterBytes;
  }

  push(chunk: Buffer): void {
    this.#later.push(chunk);
    this.#laterBytes += chunk.length;
  }

  /** Removes and returns the next `length` bytes, or undefined if that many have not yet arrived. */
  take(length: number): Buffer | undefined {
    return this.#gather(length) ? this.#bytes.subarray(this.#offset, (this.#offset += length)) : undefined;
  }

  next(): Frame | undefined {
    if (!this.#gather(payloadStart)) return undefined;
    const type = this.#bytes[this.#offset] ?? 0;
    const size = this.#bytes.readUInt32BE(this.#offset + 3);
    if (type !== FrameType.heartbeat && (type < FrameType.method || type > FrameType.body)) {
      throw new ProtocolError(`there is no frame type ${type}`);
    }
    if (size > this.maxPayloadBytes) {
      throw new ProtocolError(`a frame of ${size} bytes is over the limit of ${this.maxPayloadBytes}`);
    }
    const frame = this.take(size + frameOverhead);
    if (frame && frame[frame.length - 1] !== frameEnd) throw new ProtocolError('a frame lacks its end byte');
    return frame;
  }

  #gather(length: number): boolean {
    const left = this.#bytes.length - this.#offset;
    if (left >= length) return true;
    if (left + this.#laterBytes < length) return false;
    const [only] = this.#later;
    const isWhole = only && left === 0 && this.#later.length === 1;
    this.#bytes = isWhole ? only : Buffer.concat([this.#bytes.subarray(this.#offset), ...this.#later]);
    this.#offset = this.#laterBytes = 0;
    this.#later = [];
    return true;
  }
}
