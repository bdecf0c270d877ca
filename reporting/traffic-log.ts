import { appendFileSync, closeSync, openSync, readSync, statSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import type { Message } from '../base/messages/message-variables.js';
import type { OperationKind } from '../schemas/call.js';

export interface LoggedMessage extends Pick<Message, 'content' | 'properties'> {
  /** The key under which the observations of its publish and its deliveries are reported. */
  id: string;
}

/** One row of a committed write. */
export interface LoggedWrite {
  atMs: number;
  component: string;
  dependency: string;
  kind: OperationKind;
  target: string;
  fields: readonly (readonly [column: string, value: string])[];
}

const maxBytes = 64 * 2 ** 20;
const lengthBytes = 4;

/**
 * The messages and writes that pass the proxy, with all their values, for `discover` to learn from. It holds real data,
 * so it stays in the temporary folder of the testbed, which only its owner can read.
 */
export class TrafficLog {
  readonly #path: string;
  readonly #entries: (LoggedMessage | LoggedWrite)[] = [];
  #readBytes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Once it is full, nothing is added. */
  get isFull(): boolean {
    return this.#size >= maxBytes;
  }

  add(entry: LoggedMessage | LoggedWrite): void {
    if (this.isFull) return;
    const [length, bytes] = [Buffer.alloc(lengthBytes), serialize(entry)];
    length.writeUInt32BE(bytes.length);
    appendFileSync(this.#path, Buffer.concat([length, bytes]));
  }

  /** Returns all entries, and decodes only those that are new. One that is still being written is left for the next call. */
  read(): readonly (LoggedMessage | LoggedWrite)[] {
    let rest = this.#unreadBytes();
    while (rest.length >= lengthBytes && rest.length >= lengthBytes + rest.readUInt32BE()) {
      const end = lengthBytes + rest.readUInt32BE();
      this.#entries.push(deserialize(rest.subarray(lengthBytes, end)) as LoggedMessage | LoggedWrite);
      this.#readBytes += end;
      rest = rest.subarray(end);
    }
    return this.#entries;
  }

  get #size(): number {
    return statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
  }

  #unreadBytes(): Buffer {
    const bytes = Buffer.alloc(Math.max(0, this.#size - this.#readBytes));
    if (bytes.length === 0) return bytes;
    const file = openSync(this.#path, 'r');
    try {
      return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, this.#readBytes));
    } finally {
      closeSync(file);
    }
  }
}
