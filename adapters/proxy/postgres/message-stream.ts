/** A message that is longer than this is not collected. Its start is read, and the rest passes as it comes. */
export const maxReadBytes = 16 * 1024 * 1024;
/** This much of such a message is read, which covers the names that it starts with. */
const startBytes = 16 * 1024;
/** A type and a length. The length counts itself, and not the type. */
export const headerBytes = 5;

/** What to do with a message, decided by its header: collect it, pass it on unread, or pass it on and show its body. */
export type Treatment = 'read' | 'pass' | 'tap';

export interface MessageHandler {
  /** It may throw, to refuse a length. It may be asked more than once about one message. */
  treatmentOf(type: string, length: number): Treatment;
  /**
   * Gets a message with its header, or the start of one that is too long, and forwards it. After `hold`, it gets the same
   * message again. After `replaced`, the rest of a long message is dropped.
   */
  read(type: string, message: Buffer, isWhole: boolean): 'hold' | 'forwarded' | 'replaced';
  /** Gets the bytes that are not read, to forward them. */
  pass(bytes: Buffer): void;
  tap?(body: Buffer): void;
}

/** Splits one direction of a connection into messages. A run of messages that nobody reads is forwarded as one slice. */
export class MessageStream {
  readonly buffer = this;
  bufferedBytes = 0;
  readonly #handler: MessageHandler;
  #chunk: Buffer = Buffer.alloc(0);
  #offset = 0;
  #laterChunks: Buffer[] = [];
  /** How much of the current message's body is still to come, if it is not collected, and what to do with it. */
  #restBytes = 0;
  #rest: Treatment | 'drop' = 'pass';

  constructor(handler: MessageHandler) {
    this.#handler = handler;
  }

  push(chunk: Buffer): void {
    this.bufferedBytes += chunk.length;
    if (this.bufferedBytes > chunk.length) this.#laterChunks.push(chunk);
    else [this.#chunk, this.#offset] = [chunk, 0];
  }

  forwardNext(preferredBytes: number): number {
    if (!this.#gather(this.#restBytes > 0 ? 1 : headerBytes)) return 0;
    const [chunk, from] = [this.#chunk, this.#offset];
    if (this.#restBytes > 0 && this.#rest === 'drop') {
      const bytes = Math.min(this.#restBytes, chunk.length - from);
      this.#restBytes -= bytes;
      return this.#consume(bytes);
    }
    const end = this.#endOfUnread(Math.min(chunk.length, from + preferredBytes));
    if (end === from) return this.#readMessage();
    this.#handler.pass(chunk.subarray(from, end));
    return this.#consume(end - from);
  }

  /** Goes over the messages that need not be collected, and returns where it stopped. */
  #endOfUnread(limit: number): number {
    const chunk = this.#chunk;
    let at = this.#offset;
    while (at < limit) {
      if (this.#restBytes > 0) {
        const bytes = Math.min(this.#restBytes, limit - at);
        if (this.#rest === 'tap') this.#handler.tap?.(chunk.subarray(at, at + bytes));
        this.#restBytes -= bytes;
        at += bytes;
        continue;
      }
      if (at + headerBytes > chunk.length) break;
      const length = chunk.readInt32BE(at + 1);
      if (length < 4) throw new Error("a message has a length that is not possible in PostgreSQL's protocol");
      this.#rest = this.#handler.treatmentOf(String.fromCharCode(chunk[at] ?? 0), length);
      if (this.#rest === 'read') break;
      this.#restBytes = length - 4;
      at += headerBytes;
    }
    return at;
  }

  #readMessage(): number {
    const totalBytes = 1 + this.#chunk.readInt32BE(this.#offset + 1);
    const bytes = totalBytes > maxReadBytes ? startBytes : totalBytes;
    if (!this.#gather(bytes)) return 0;
    const message = this.#chunk.subarray(this.#offset, this.#offset + bytes);
    const outcome = this.#handler.read(String.fromCharCode(message[0] ?? 0), message, bytes === totalBytes);
    if (outcome === 'hold') return 0;
    this.#restBytes = totalBytes - bytes;
    this.#rest = outcome === 'replaced' ? 'drop' : 'pass';
    return this.#consume(bytes);
  }

  /** Makes the next bytes lie in one chunk. They are joined only when all have come, so nothing is copied twice. */
  #gather(bytes: number): boolean {
    if (this.bufferedBytes < bytes) return false;
    if (this.#chunk.length - this.#offset >= bytes) return true;
    const pieces = this.#offset < this.#chunk.length ? [this.#chunk.subarray(this.#offset)] : [];
    let [gathered, count] = [pieces[0]?.length ?? 0, 0];
    while (gathered < bytes) gathered += this.#laterChunks[count++]?.length ?? Infinity;
    const all = pieces.concat(this.#laterChunks.splice(0, count));
    this.#chunk = all.length === 1 && all[0] ? all[0] : Buffer.concat(all);
    this.#offset = 0;
    return true;
  }

  #consume(bytes: number): number {
    this.#offset += bytes;
    this.bufferedBytes -= bytes;
    return bytes;
  }
}
