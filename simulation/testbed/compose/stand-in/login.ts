import { Transform, type TransformCallback } from 'node:stream';
import { unescape } from 'node:querystring';

const protocolHeader = Buffer.from('AMQP\0\0\x09\x01', 'latin1');
/** A frame has its type, its channel and the size of its payload before the payload, and one byte after it. */
const [headBytes, frameEnd] = [7, 0xce];
const maxHandshakeFrameBytes = 2 ** 17;
/** The class and the method of `connection.start-ok` and `connection.open`, as one number. */
const [startOk, open] = [0x000a_000b, 0x000a_0028];

function sized(text: string, sizeBytes: 1 | 4): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(sizeBytes), Buffer.from(text)]);
  bytes.writeUIntBE(bytes.length - sizeBytes, 0, sizeBytes);
  return bytes;
}

/**
 * Takes what an AMQP 0-9-1 client sends, and puts the account and the vhost of `url` in place of the client's own. The
 * compose file's broker would have known those, and ours does not. All after the handshake passes unread, and so does
 * any other protocol.
 */
export class LoginReplacer extends Transform {
  readonly #url: URL;
  readonly #onVhost: (vhost: string) => void;
  #held: Buffer = Buffer.alloc(0);
  #awaited: 'header' | 'frame' | 'nothing' = 'header';

  /** `onVhost` is told which vhost the client asked for. */
  constructor(url: string, onVhost: (vhost: string) => void) {
    super();
    this.#url = new URL(url);
    this.#onVhost = onVhost;
  }

  override _transform(chunk: Buffer, _: string, done: TransformCallback): void {
    if (this.#awaited === 'nothing') return done(null, chunk);
    this.#held = Buffer.concat([this.#held, chunk]);
    try {
      while (this.#passOne());
    } catch {
      // The frame is malformed. The proxy or the broker will say so.
      this.#awaited = 'nothing';
    }
    done(null, this.#isOver && this.#held.length > 0 ? this.#held : undefined);
  }

  get #isOver(): boolean {
    return this.#awaited === 'nothing';
  }

  /** Passes on the header or one frame, and returns whether there may be more to read. */
  #passOne(): boolean {
    const held = this.#held;
    if (this.#isOver || held.length < protocolHeader.length) return false;
    const isHeader = this.#awaited === 'header';
    const length = isHeader ? protocolHeader.length : headBytes + held.readUInt32BE(3) + 1;
    if (isHeader ? !held.subarray(0, length).equals(protocolHeader) : length > maxHandshakeFrameBytes)
      this.#awaited = 'nothing';
    if (this.#isOver || held.length < length) return false;
    this.#awaited = 'frame';
    const whole = held.subarray(0, length);
    const payload = !isHeader && held[0] === 1 ? this.#replaced(whole.subarray(headBytes, -1)) : undefined;
    const head = Buffer.from(whole.subarray(0, headBytes));
    if (payload) head.writeUInt32BE(payload.length, 3);
    this.push(payload ? Buffer.concat([head, payload, Buffer.of(frameEnd)]) : whole);
    this.#held = held.subarray(length);
    return true;
  }

  #replaced(payload: Buffer): Buffer | undefined {
    const { username, password, pathname } = this.#url;
    const method = payload.readUInt32BE(0);
    if (method === startOk) {
      const mechanismAt = 8 + payload.readUInt32BE(4);
      const responseAt = mechanismAt + 1 + payload.readUInt8(mechanismAt);
      const localeAt = responseAt + 4 + payload.readUInt32BE(responseAt);
      const response = `\0${unescape(username) || 'guest'}\0${unescape(password) || 'guest'}`;
      const login = [sized('PLAIN', 1), sized(response, 4)];
      return Buffer.concat([payload.subarray(0, mechanismAt), ...login, payload.subarray(localeAt)]);
    }
    if (method !== open) return undefined;
    const restAt = 5 + payload.readUInt8(4);
    this.#awaited = 'nothing';
    this.#onVhost(payload.toString('utf8', 5, restAt));
    const vhost = sized(unescape(pathname.slice(1)) || '/', 1);
    return Buffer.concat([payload.subarray(0, 4), vhost, payload.subarray(restAt)]);
  }
}
