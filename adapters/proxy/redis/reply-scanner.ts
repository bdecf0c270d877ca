import { type ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import { expectCrlf, lengthIn, lineEnd } from './wire.js';

/** As much of a reply as it takes to tell what a command did. */
export interface Reply {
  type: 'status' | 'error' | 'number' | 'string' | 'nil' | 'array' | 'map' | 'push';
  /** Undefined for an aggregate, and for a long string. */
  text?: string;
  /** How many items an aggregate has. */
  length: number;
  /** The first few of them. */
  items: Reply[];
}

/** An aggregate whose items are still arriving. */
interface Open {
  reply: Reply;
  itemsLeft: number;
  itemsToKeep: number;
  /** An attribute, or a push in the middle of another reply, is not an item of what surrounds it. */
  isAside: boolean;
}

const maxTextBytes = 512;
/** A script's reply can nest as deep as Lua's stack, which has 8,000 places. */
const maxDepth = 8192;
const fewItems = 3;

const lines = new Map<string, Reply['type']>([
  ['+', 'status'],
  ['-', 'error'],
  [':', 'number'],
  [',', 'number'],
  ['(', 'number'],
  ['#', 'status'],
  ['_', 'nil'],
]);
const strings = new Map<string, Reply['type']>([
  ['$', 'string'],
  ['=', 'string'],
  ['!', 'error'],
]);
const aggregates = new Map<string, Reply['type']>([
  ['*', 'array'],
  ['~', 'array'],
  ['%', 'map'],
  ['|', 'map'],
  ['>', 'push'],
]);

/** Finds where each reply ends, in RESP2 or RESP3, while its bytes stream past. */
export class ReplyScanner {
  readonly #buffer: ByteBuffer;
  readonly #open: Open[] = [];
  /** A long string that is being skipped. */
  #string: { reply: Reply; bytesLeft: number } | undefined;
  #offset = 0;
  #whole: Reply | undefined;

  constructor(buffer: ByteBuffer) {
    this.#buffer = buffer;
  }

  /**
   * Takes bytes of one reply out of the buffer, and gives the reply with the last of them. A line is never split.
   *
   * @param itemsToKeep How many items of the outermost aggregate are wanted, if that is more than a few.
   */
  next(preferredBytes: number, itemsToKeep: number): { bytes: Buffer; reply: Reply | undefined } {
    let canGoOn = true;
    while (canGoOn && !this.#whole && this.#offset < preferredBytes)
      canGoOn = this.#string ? this.#skip(this.#string, preferredBytes) : this.#readItem(itemsToKeep);
    const piece = { bytes: this.#buffer.take(this.#offset), reply: this.#whole };
    [this.#offset, this.#whole] = [0, undefined];
    return piece;
  }

  #readItem(itemsToKeep: number): boolean {
    const [buffer, from] = [this.#buffer, this.#offset];
    const first = buffer.at(from);
    if (first === undefined) return false;
    const mark = String.fromCharCode(first);
    const type = lines.get(mark) ?? strings.get(mark) ?? aggregates.get(mark);
    if (!type) throw new ProtocolViolation('a reply is not in the Redis protocol');
    const end = lineEnd(buffer, from);
    if (end === undefined) return false;
    const reply: Reply = { type, length: 0, items: [] };
    if (lines.has(mark)) {
      expectCrlf(buffer, end - 2);
      reply.text = buffer.text(from + 1, Math.min(end - 2, from + maxTextBytes), 'utf8');
      return this.#complete(reply, end);
    }
    const length = lengthIn(buffer, from, end);
    if (length < 0) return this.#complete({ ...reply, type: 'nil' }, end);
    if (strings.has(mark)) return this.#readString(reply, end, length);

    const depth = this.#open.length;
    if (depth >= maxDepth) throw new ProtocolViolation(`a reply is nested more than ${maxDepth} deep`);
    reply.length = type === 'map' ? 2 * length : length;
    const isAside = mark === '|' || (type === 'push' && depth > 0);
    if (length === 0 && !isAside) return this.#complete(reply, end);
    const kept = depth === 0 ? Math.max(fewItems, itemsToKeep) : depth === 1 ? fewItems : 0;
    if (length > 0) this.#open.push({ reply, itemsLeft: reply.length, itemsToKeep: kept, isAside });
    this.#offset = end;
    return true;
  }

  #readString(reply: Reply, from: number, length: number): boolean {
    if (length > maxTextBytes) {
      [this.#string, this.#offset] = [{ reply, bytesLeft: length }, from];
      return true;
    }
    if (this.#buffer.bufferedBytes < from + length + 2) return false;
    expectCrlf(this.#buffer, from + length);
    reply.text = this.#buffer.text(from, from + length, 'utf8');
    return this.#complete(reply, from + length + 2);
  }

  #skip(string: { reply: Reply; bytesLeft: number }, preferredBytes: number): boolean {
    const available = this.#buffer.bufferedBytes - this.#offset;
    if (string.bytesLeft > 0) {
      const skipped = Math.min(string.bytesLeft, available, preferredBytes - this.#offset);
      string.bytesLeft -= skipped;
      this.#offset += skipped;
      return skipped > 0;
    }
    if (available < 2) return false;
    expectCrlf(this.#buffer, this.#offset);
    this.#string = undefined;
    return this.#complete(string.reply, this.#offset + 2);
  }

  #complete(innermost: Reply, end: number): true {
    this.#offset = end;
    let item = innermost;
    for (let parent; (parent = this.#open.at(-1)); item = parent.reply) {
      if (parent.reply.items.length < parent.itemsToKeep) parent.reply.items.push(item);
      if (--parent.itemsLeft > 0) return true;
      this.#open.pop();
      if (parent.isAside) return true;
    }
    this.#whole = item;
    return true;
  }
}
