const empty = Buffer.alloc(0);

/**
 * The bytes that have arrived and not been taken, in one piece. Its room doubles when it runs out, so a message that
 * arrives a byte at a time costs linear time. Bytes that were taken are never overwritten, since they may still be
 * waiting to be sent.
 */
export class ByteBuffer {
  #store: Buffer = empty;
  #start = 0;
  #end = 0;
  /** Where the last search for a line feed stopped. */
  #searchedTo = 0;

  get bufferedBytes(): number {
    return this.#end - this.#start;
  }

  push(chunk: Buffer): void {
    const held = this.bufferedBytes;
    if (held === 0) {
      [this.#store, this.#start, this.#end] = [chunk, 0, chunk.length];
      return;
    }
    if (this.#end + chunk.length > this.#store.length) {
      const store = Buffer.allocUnsafe(2 * held + chunk.length);
      this.#store.copy(store, 0, this.#start, this.#end);
      [this.#store, this.#start, this.#end] = [store, 0, held];
    }
    this.#end += chunk.copy(this.#store, this.#end);
  }

  at(offset: number): number | undefined {
    return offset < this.bufferedBytes ? this.#store[this.#start + offset] : undefined;
  }

  text(from: number, to: number, encoding: 'latin1' | 'utf8'): string {
    return this.#store.toString(encoding, this.#start + from, this.#start + to);
  }

  /**
   * The offset after the line that starts at `from`, or undefined if its line feed has not arrived. Lines must be asked
   * for in order. Throws if the line is longer than `maxBytes`, whether or not it has ended.
   */
  lineEnd(from: number, maxBytes: number, tooLong: string): number | undefined {
    const limit = Math.min(this.bufferedBytes, from + maxBytes);
    let at = Math.max(from, this.#searchedTo);
    while (at < limit && this.#store[this.#start + at] !== 0x0a) at++;
    this.#searchedTo = at;
    if (at < limit) return at + 1;
    if (limit - from >= maxBytes) throw new ProtocolViolation(tooLong);
    return undefined;
  }

  /** Removes and returns the first `maxBytes`, or all if there are fewer. */
  take(maxBytes = Infinity): Buffer {
    const length = Math.min(maxBytes, this.bufferedBytes);
    const bytes = this.#store.subarray(this.#start, (this.#start += length));
    this.#searchedTo = Math.max(0, this.#searchedTo - length);
    if (this.#start === this.#end) [this.#store, this.#start, this.#end] = [empty, 0, 0];
    return bytes;
  }

  /** Takes up to `maxBytes` and sends them on unread. Returns how many there were. */
  passOn(maxBytes: number, send: (bytes: Buffer) => void): number {
    const bytes = this.take(maxBytes);
    if (bytes.length > 0) send(bytes);
    return bytes.length;
  }
}

/** A peer broke its protocol or one of our limits. The message quotes none of the traffic. */
export class ProtocolViolation extends Error {}
