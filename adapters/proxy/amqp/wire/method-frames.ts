import type { MethodFields } from '../../../../rabbitmq/model/declarations.js';
import { Method } from '../../../../rabbitmq/model/methods.js';
import type { Route } from '../../../../rabbitmq/model/topology.js';
import type { Acknowledgement } from '../../../core/delivery-tags.js';
import { FieldReader, shortString, unsigned, writeLongLong } from './fields.js';
import { buildFrame, type Frame, FrameType, payloadStart } from './frames.js';

export const argumentsOf = (frame: Frame): FieldReader => new FieldReader(frame, payloadStart + 4);

const bit = (octet: number, index: number): boolean => (octet & (1 << index)) !== 0;

export interface Request extends MethodFields {
  method: number;
  nowait: boolean;
}

/** The broker's replies to the requests that `readRequest` reads. A get-ok carries a message, and is handled apart. */
export const replyMethods: ReadonlySet<number> = new Set([
  Method.exchangeDeclareOk,
  Method.exchangeBindOk,
  Method.queueDeclareOk,
  Method.queueBindOk,
  Method.exchangeDeleteOk,
  Method.exchangeUnbindOk,
  Method.queueDeleteOk,
  Method.queueUnbindOk,
  Method.consumeOk,
  Method.getEmpty,
]);

/** Reads a request that tells us about the topology or about consumers. Returns undefined for any other method. */
export function readRequest(method: number, frame: Frame): Request | undefined {
  const fields = argumentsOf(frame);
  // Each of these requests begins with a short that the protocol no longer uses.
  const names = (count: number): string[] => (
    fields.short(),
    Array.from({ length: count }, () => fields.shortString())
  );
  switch (method) {
    case Method.exchangeDeclare: {
      const [exchange, type] = names(2);
      const bits = fields.octet();
      return {
        method,
        exchange,
        type,
        passive: bit(bits, 0),
        nowait: bit(bits, 4),
        arguments: fields.table(),
      };
    }
    case Method.queueDeclare: {
      const [queue] = names(1);
      const bits = fields.octet();
      const lifetime = { durable: bit(bits, 1), exclusive: bit(bits, 2), autoDelete: bit(bits, 3) };
      return {
        method,
        queue,
        passive: bit(bits, 0),
        ...lifetime,
        nowait: bit(bits, 4),
        arguments: fields.table(),
      };
    }
    case Method.exchangeDelete: {
      const [exchange] = names(1);
      return { method, exchange, nowait: bit(fields.octet(), 1) };
    }
    case Method.queueDelete: {
      const [queue] = names(1);
      return { method, queue, nowait: bit(fields.octet(), 2) };
    }
    case Method.exchangeBind:
    case Method.exchangeUnbind: {
      const [destination, source, routingKey] = names(3);
      const nowait = bit(fields.octet(), 0);
      return { method, destination, source, routingKey, nowait, arguments: fields.table() };
    }
    case Method.queueBind:
    case Method.queueUnbind: {
      const [queue, exchange, routingKey] = names(3);
      // AMQP gives queue.unbind no no-wait bit.
      const nowait = method === Method.queueBind && bit(fields.octet(), 0);
      return { method, queue, exchange, routingKey, nowait, arguments: fields.table() };
    }
    case Method.consume: {
      const [queue, consumerTag] = names(2);
      const bits = fields.octet();
      return {
        method,
        queue,
        consumerTag,
        noAck: bit(bits, 1),
        nowait: bit(bits, 3),
        arguments: fields.table(),
      };
    }
    case Method.get: {
      const [queue] = names(1);
      return { method, queue, noAck: bit(fields.octet(), 0), nowait: false };
    }
    default:
      return undefined;
  }
}

export function readAcknowledgement(method: number, frame: Frame): Acknowledgement {
  const fields = argumentsOf(frame);
  const tag = fields.longLong();
  const bits = fields.octet();
  if (method === Method.reject) return { method, tag, multiple: false, requeue: bit(bits, 0) };
  return { method, tag, multiple: bit(bits, 0), requeue: method === Method.nack && bit(bits, 1) };
}

export const methodFrame = (channel: number, method: number, ...parts: Buffer[]): Frame =>
  buildFrame(FrameType.method, channel, unsigned(method, 4), ...parts);

export function acknowledgementFrame(
  channel: number,
  { method, tag, multiple, requeue }: Acknowledgement,
): Frame {
  const bits = method === Method.reject ? Number(requeue) : Number(multiple) | (Number(requeue) << 1);
  return methodFrame(channel, method, writeLongLong(Buffer.allocUnsafe(8), tag, 0), unsigned(bits, 1));
}

/** Changes an ack's own bytes, so that it covers every tag up to this one. */
export function extendAck({ bytes, from }: Frame, tag: number): void {
  const tagAt = from + payloadStart + 4;
  writeLongLong(bytes, tag, tagAt)[tagAt + 8] = 1;
}

export const ackOf = (tag: number): Acknowledgement => ({
  method: Method.ack,
  tag,
  multiple: false,
  requeue: false,
});

export const publishFrame = (channel: number, { exchange, routingKey }: Route, isMandatory: boolean): Frame =>
  methodFrame(
    channel,
    Method.publish,
    unsigned(0, 2),
    shortString(exchange),
    shortString(routingKey),
    unsigned(Number(isMandatory), 1),
  );

export const cancelFrame = (channel: number, consumerTag: string, nowait: boolean): Frame =>
  methodFrame(channel, Method.cancel, shortString(consumerTag), unsigned(Number(nowait), 1));

export const connectionCloseFrame = (code: number, text: string): Frame =>
  methodFrame(0, Method.connectionClose, unsigned(code, 2), shortString(text), unsigned(0, 4));

export const heartbeatFrame = buildFrame(FrameType.heartbeat, 0);
