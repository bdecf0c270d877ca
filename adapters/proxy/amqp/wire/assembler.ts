import { Method } from '../../../../rabbitmq/model/methods.js';
import { ContentHeader } from './content-header.js';
import { writeLongLong } from './fields.js';
import {
  buildFrame,
  channelOf,
  type Frame,
  frameOverhead,
  FrameType,
  methodOf,
  payloadStart,
  ProtocolError,
} from './frames.js';

export function* bodyFrames(channel: number, body: Buffer, frameMax: number): Generator<Frame> {
  for (let at = 0, size = frameMax - frameOverhead; at < body.length; at += size)
    yield buildFrame(FrameType.body, channel, body.subarray(at, at + size));
}

/** A method that carries a message, with all of that message's frames. */
export class Content {
  readonly method: Frame;
  readonly header: ContentHeader;
  readonly bodies: Frame[] = [];

  constructor(method: Frame, header: ContentHeader) {
    this.method = method;
    this.header = header;
  }

  get body(): Buffer {
    const parts = this.bodies.map((frame) => frame.subarray(payloadStart, -1));
    return parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
  }

  withBody(body: Buffer, frameMax: number): Content {
    const header = writeLongLong(Buffer.from(this.header.frame), body.length, payloadStart + 4);
    const content = new Content(this.method, new ContentHeader(header));
    for (const frame of bodyFrames(channelOf(header), body, frameMax)) content.bodies.push(frame);
    return content;
  }
}

const carriesContent = new Set<number>([Method.publish, Method.return, Method.deliver, Method.getOk]);

/** This is more than the 128 MiB that RabbitMQ 3 allows a message by default. */
const maxUnfinishedBytes = 160 * 2 ** 20;
/** What a frame is assumed to cost besides its bytes, so that a flood of tiny frames reaches the bound too. */
const bytesPerFrame = 128;

interface Unfinished {
  method: Frame;
  content?: Content;
  missingBytes: number;
  cost: number;
}

/** Gathers the frames of each message in one direction of a connection. Frames of other AMQP channels pass meanwhile. */
export class Assembler {
  readonly #unfinished = new Map<number, Unfinished>();
  #cost = 0;

  /**
   * Returns the frame itself if it is no part of a message, the message if this frame completes it, or else undefined.
   */
  take(frame: Frame): Frame | Content | undefined {
    const channel = channelOf(frame);
    const unfinished = this.#unfinished.get(channel);
    const type = frame[0];
    if (!unfinished) {
      if (type === FrameType.header || type === FrameType.body)
        throw new ProtocolError('content came with no method');
      if (!carriesContent.has(methodOf(frame))) return frame;
      const started = { method: frame, missingBytes: 0, cost: 0 };
      this.#unfinished.set(channel, started);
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
    this.#unfinished.delete(channel);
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
