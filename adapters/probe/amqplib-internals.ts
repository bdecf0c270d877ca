import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import type { MethodFields } from '../../rabbitmq/model/declarations.js';

// These are the internals that amqplib's promise and callback APIs share. They are the same from 0.10.0 to 2.4, and the
// tests run against those two versions.

export interface Delivered {
  content: Buffer;
  fields: {
    deliveryTag: number;
    redelivered: boolean;
    exchange: string;
    routingKey: string;
    consumerTag?: string;
  };
  properties: { headers?: Record<string, unknown> | undefined };
}

export interface PublishFields {
  exchange: string;
  routingKey: string;
  mandatory: boolean;
  headers?: Record<string, unknown> | undefined;
}

export type MethodReply = (error: unknown, frame?: { fields: MethodFields }) => unknown;

export interface RawChannel {
  connection: {
    stream: Socket;
    /** Moves the frames of all AMQP channels from their buffers to the socket. */
    muxer: { _readIncoming: () => void };
    channels: ({ buffer?: Readable } | null | undefined)[];
    close: (...args: unknown[]) => unknown;
  };
  consumers: Map<string, unknown>;
  /** The lowest unconfirmed tag, and a slot for each publish from there on. */
  lwm: number;
  unconfirmed: unknown[];
  waitForConfirms?: unknown;
  sendMessage: (fields: PublishFields, properties: Delivered['properties'], content: Buffer) => boolean;
  sendImmediately: (method: number, fields: MethodFields) => unknown;
  sendOrEnqueue: (method: number, fields: MethodFields, reply: MethodReply) => void;
  pushConfirmCallback: (callback?: (...args: unknown[]) => unknown) => void;
  dispatchMessage: (fields: Delivered['fields'], message: Delivered | null) => unknown;
  get: (queue: string, options?: { noAck?: boolean }, callback?: unknown) => unknown;
  emit: (event: string, ...args: unknown[]) => boolean;
}

/**
 * Writes a connection's buffered frames at once. amqplib would write them on a later turn of the event loop, which is
 * too late if the process is about to be killed or the connection closed.
 */
export function writeFramesNow({ connection }: RawChannel): void {
  for (const buffer of connection.channels.map((channel) => channel?.buffer)) {
    for (let frame: unknown; (frame = buffer?.read());) connection.stream.write(frame as Buffer);
  }
}

const joining = new WeakSet<object>();

/**
 * Has a connection write all the frames that are ready in one system call, where amqplib makes one for each. The bytes
 * and their order stay the same, and none waits for a later turn of the event loop.
 */
export function joinWrites({ connection: { muxer, stream } }: RawChannel): void {
  if (joining.has(muxer)) return;
  joining.add(muxer);
  const writeReadyFrames = muxer._readIncoming.bind(muxer);
  muxer._readIncoming = () => {
    stream.cork();
    try {
      writeReadyFrames();
    } finally {
      stream.uncork();
    }
  };
}
