/** The bytes that were read from a socket and are waiting to be forwarded. They are never copied. */
export class ChunkQueue {
  bufferedBytes = 0;
  readonly #chunks: Buffer[] = [];

  push(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.bufferedBytes += chunk.length;
  }

  /** Removes and returns the oldest chunk, or its first `maxBytes` if it is longer. */
  take(maxBytes: number): Buffer | undefined {
    const chunk = this.#chunks[0];
    if (!chunk) return undefined;
    this.bufferedBytes -= Math.min(chunk.length, maxBytes);
    if (chunk.length <= maxBytes) return this.#chunks.shift();
    this.#chunks[0] = chunk.subarray(maxBytes);
    return chunk.subarray(0, maxBytes);
  }
}
