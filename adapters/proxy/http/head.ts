import { type ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';

export const maxHeadBytes = 64 * 1024;

const withoutLineEnd = (line: string): string => line.slice(0, line.endsWith('\r\n') ? -2 : -1);

interface Header {
  /** In lower case. */
  name: string;
  value: string;
  /** The line as it was sent, with its line end. */
  line: string;
}

/** The start line and headers of a message. It keeps their bytes, as Latin-1, so that they are forwarded as they came. */
export class Head {
  /** Without its line end. Undefined until it has arrived. */
  startLine: string | undefined;
  /** How many bytes of the buffer have been read. */
  length = 0;
  readonly #headers: Header[] = [];
  /** The start line, and the empty lines that may come before it. */
  #opening = '';
  #closing = '';

  /** Goes on reading a head at the start of the buffer, and takes nothing out. True once the start line is there. */
  readStartLine(buffer: ByteBuffer): boolean {
    for (let line; this.startLine === undefined && (line = this.#nextLine(buffer));) {
      this.#opening += line;
      this.startLine = withoutLineEnd(line) || undefined;
    }
    return this.startLine !== undefined;
  }

  /** Goes on after the start line. True once the head is whole. */
  readHeaders(buffer: ByteBuffer): boolean {
    for (let line; !this.#closing && (line = this.#nextLine(buffer));) {
      if (withoutLineEnd(line) === '') this.#closing = line;
      else this.#add(line);
    }
    return this.#closing !== '';
  }

  values(name: string): string[] {
    return this.#headers.filter((header) => header.name === name).map(({ value }) => value.trim());
  }

  /** The items of a header that is a list with commas, in lower case. */
  list(name: string): string[] {
    const items = this.values(name).flatMap((value) => value.toLowerCase().split(','));
    return items.map((item) => item.trim()).filter(Boolean);
  }

  /** The bytes of the head, with the value of one header changed. */
  bytesWith(name: string, change: (value: string) => string): Buffer {
    const lines = this.#headers.map((header) => {
      if (header.name !== name) return header.line;
      const value = header.value.trim();
      const changed = change(value);
      return changed === value ? header.line : `${header.line.slice(0, name.length)}: ${changed}\r\n`;
    });
    return Buffer.from(this.#opening + lines.join('') + this.#closing, 'latin1');
  }

  #nextLine(buffer: ByteBuffer): string | undefined {
    const from = this.length;
    const end = buffer.lineEnd(from, maxHeadBytes - from, 'the headers are longer than 64 KiB');
    if (end === undefined) return undefined;
    this.length = end;
    return buffer.text(from, end, 'latin1');
  }

  #add(line: string): void {
    const last = this.#headers.at(-1);
    // In older HTTP, a line that starts with white space continues the header before it.
    if (last && /^[ \t]/.test(line)) {
      last.value += ` ${line.trim()}`;
      last.line += line;
      return;
    }
    const colon = line.indexOf(':');
    const name = line.slice(0, Math.max(0, colon)).toLowerCase();
    if (name !== name.trim() && /^(content-length|transfer-encoding)$/.test(name.trim()))
      throw new ProtocolViolation('a header that gives the length of the body has white space in its name');
    this.#headers.push({ name, value: line.slice(colon + 1).trim(), line });
  }
}
