import { Method } from '../../../../rabbitmq/model/methods.js';
import { ContentHeader } from './content-header.js';
import { writeLongLong } from './fields.js';
import { buildFrame, type Frame, frameOverhead, FrameType, payloadStart, ProtocolError } from './frames.js';

export function* bodyFrames(channel: number, body: Buffer, frameMax: number): Generator<Frame> {
  for (let at = 0, size = frameMax - frameOverhead; at < body.length; at += size)
    yield buildFrame(FrameType.body, channel, body.subarray(at, at + size));
}

/** A method that carries a message, with all of that message's frames. */
export class Content {
  readonly method: Frame;
  readonly header: ContentHeader;
  readonly bodies: Frame[] = [];
  #body: Buffer | undefined;

  constructor(method: Frame, header: ContentHeader) {
    this.method = method;
    this.header = header;
  }

  get body(): Buffer {
    const { bodies } = this;
    return (this.#body ??=
      bodies.length === 1
        ? (bodies[0] as Frame).payload
        : Buffer.concat(bodies.map(({ payload }) => payload)));
  }

  withBody(body: Buffer, frameMax: number): Content {
    const header = this.header.frame.changed((bytes) => writeLongLong(bytes, body.length, payloadStart + 4));
    const content = new Content(this.method, new ContentHeader(header));
    for (const frame of bodyFrames(header.channel, body, frameMax)) content.bodies.push(frame);
    return content;
  }
}

const carriesContent = (method: number): boolean =>
  method === Method.publish ||
  method === Method.deliver ||
  method === Method.return ||
  method === Method.getOk;

/** This is more than the 128 MiB that RabbitMQ 3 allows a message by default. */
const maxUnfinishedBytes = 160 * 2 ** 20;
/** What a frame is assumed to cost besides its bytes, so that a flood of tiny frames reaches the bound too. */
const bytesPerFrame = 128;

interface Unfinished {
  method: Frame;
  content: Content | undefined;
  missingBytes: number;
  cost: number;
}

/** Gathers the frames of each message in one direction of a connection. Frames of other AMQP channels pass meanwhile. */
export class Assembler {
  /** By the number of the AMQP channel. */
  readonly #unfinished: (Unfinished | undefined)[] = [];
  #cost = 0;

  /**
   * Returns the frame itself if it is no part of a message, the message if this frame completes it, or else undefined.
   */
  take(frame: Frame): Frame | Content | undefined {
    const { type, channel, method } = frame;
    const unfinished = this.#unfinished[channel];
    if (!unfinished) {
      if (type === FrameType.header || type === FrameType.body)
        throw new ProtocolError('content came with no method');
      if (!carriesContent(method)) return frame;
      const started = { method: frame, content: undefined, missingBytes: 0, cost: 0 };
      this.#unfinished[channel] = started;
      return this.#charge(started, frame.length);
    }

    if (type !== (unfinished.content ? FrameType.body : FrameType.header)) {
      throw new ProtocolError('a message was cut short by another frame');
    }
    if (unfinished.content) {
      unfinished.content.bodies.push(frame);
      unfinished.missingBytes -= frame.length - frameOverhead;
      this.#charge(unfinished, 0);
    } else {
      unfinished.content = new Content(unfinished.method, new ContentHeader(frame));
      unfinished.missingBytes = unfinished.content.header.bodyBytes;
      this.#charge(unfinished, frame.length + unfinished.missingBytes);
    }
    if (unfinished.missingBytes < 0) throw new ProtocolError('a body is longer than its header says');
    if (unfinished.missingBytes > 0) return undefined;
    this.#unfinished[channel] = undefined;
    this.#cost -= unfinished.cost;
    return unfinished.content;
  }

  #charge(unfinished: Unfinished, bytes: number): undefined {
    unfinished.cost += bytes + bytesPerFrame;
    this.#cost += bytes + bytesPerFrame;
    if (this.#cost > maxUnfinishedBytes) throw new ProtocolError('messages under way take more than 160 MiB');
    return undefined;
  }
}
