/** Thrown when a peer breaks the protocol. The proxy then closes that peer's connection, and no other. */
export class ProtocolError extends Error {}

export const FrameType = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;

/** A frame's type, channel and size come before its payload, and one end byte comes after it. */
export const payloadStart = 7;
export const frameOverhead = 8;
const frameEnd = 0xce;

/** Unlike a Buffer's own methods, these two leave it to the caller to stay within the bytes. */
export const shortAt = (bytes: Buffer, at: number): number =>
  ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
export const longAt = (bytes: Buffer, at: number): number =>
  ((shortAt(bytes, at) << 16) | shortAt(bytes, at + 2)) >>> 0;

/**
 * A whole frame, as it was on the wire. It is a range in the bytes that were read and not a Buffer of its own, since
 * making a Buffer costs more than reading most frames. Frames that lie side by side are also written as one slice.
 */
export class Frame {
  readonly bytes: Buffer;
  readonly from: number;
  readonly to: number;
  readonly type: number;
  readonly channel: number;
  /** The class id and the method id as one number, or 0 if this is not a method frame. */
  readonly method: number;

  constructor(bytes: Buffer, from = 0, to = bytes.length) {
    this.bytes = bytes;
    this.from = from;
    this.to = to;
    this.type = bytes[from] as number;
    this.channel = shortAt(bytes, from + 1);
    const isMethod = this.type === FrameType.method && to - from >= frameOverhead + 4;
    this.method = isMethod ? longAt(bytes, from + payloadStart) : 0;
  }

  get length(): number {
    return this.to - this.from;
  }

  get payload(): Buffer {
    return this.bytes.subarray(this.from + payloadStart, this.to - 1);
  }

  /** Returns a copy, after `change` has written to its bytes. */
  changed(change: (bytes: Buffer) => void): Frame {
    const bytes = Buffer.from(this.bytes.subarray(this.from, this.to));
    change(bytes);
    return new Frame(bytes);
  }
}

export function buildFrame(type: number, channel: number, ...parts: Buffer[]): Frame {
  const bytes = Buffer.concat([Buffer.allocUnsafe(payloadStart), ...parts, Buffer.of(frameEnd)]);
  bytes[0] = type;
  bytes.writeUInt16BE(channel, 1);
  bytes.writeUInt32BE(bytes.length - frameOverhead, 3);
  return new Frame(bytes);
}

/** Cuts a stream into frames, however its bytes arrive. */
export class FrameParser {
  maxPayloadBytes: number;
  #bytes: Buffer = Buffer.alloc(0);
  #offset = 0;
  /**
   * Chunks are joined only when a whole frame has arrived, so that a large frame is copied once and not once per chunk.
   */
  readonly #later: Buffer[] = [];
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
    const size = longAt(this.#bytes, this.#offset + 3);
    if (type !== FrameType.heartbeat && (type < FrameType.method || type > FrameType.body)) {
      throw new ProtocolError(`there is no frame type ${type}`);
    }
    if (size > this.maxPayloadBytes) {
      throw new ProtocolError(`a frame of ${size} bytes is over the limit of ${this.maxPayloadBytes}`);
    }
    if (!this.#gather(size + frameOverhead)) return undefined;
    const frame = new Frame(this.#bytes, this.#offset, (this.#offset += size + frameOverhead));
    if (frame.bytes[frame.to - 1] !== frameEnd) throw new ProtocolError('a frame lacks its end byte');
    return frame;
  }

  /** Makes `#bytes` hold the next `length` bytes, and returns false if they have not all arrived. */
  #gather(length: number): boolean {
    const left = this.#bytes.length - this.#offset;
    if (left >= length) return true;
    if (left + this.#laterBytes < length) return false;
    const later = this.#later;
    if (left === 0 && (later[0] as Buffer).length >= length) {
      this.#bytes = later.shift() as Buffer;
    } else {
      // Only the bytes that were asked for are copied. The frames after them stay in their chunk.
      const parts = [this.#bytes.subarray(this.#offset)];
      let whole = 0;
      for (let missing = length - left; missing > 0;) {
        const chunk = later[whole] as Buffer;
        parts.push(chunk.subarray(0, missing));
        if (chunk.length > missing) later[whole] = chunk.subarray(missing);
        else whole++;
        missing -= chunk.length;
      }
      later.splice(0, whole);
      this.#bytes = Buffer.concat(parts, length);
    }
    this.#laterBytes -= this.#bytes.length - left;
    this.#offset = 0;
    return true;
  }
}
