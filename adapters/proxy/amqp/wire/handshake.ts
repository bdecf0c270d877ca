import { Method } from '../../../../rabbitmq/model/methods.js';
import { type FieldReader, shortString, unsigned } from './fields.js';
import { type Frame, payloadStart, ProtocolError } from './frames.js';
import { argumentsOf, methodFrame } from './method-frames.js';

export const protocolHeader = Buffer.from('AMQP\0\0\x09\x01', 'latin1');
/** Besides the proper header, these include two that older clients send and that RabbitMQ also takes for 0-9-1. */
const acceptedHeaders = new Set(['00000901', '01010009', '01010901'].map((version) => `414d5150${version}`));

/**
 * Returns why the proxy cannot serve a protocol header, if it cannot. The bytes could be a secret, so they are not
 * quoted.
 */
export function problemWithHeader(header: Buffer): string | undefined {
  const hex = header.toString('hex');
  if (acceptedHeaders.has(hex)) return undefined;
  // The fifth byte says whether AMQP 1.0 begins plainly, with TLS, or with SASL.
  if (/^414d51500[023]010000$/.test(hex)) return 'it speaks AMQP 1.0, and the proxy speaks only AMQP 0-9-1';
  if (hex.startsWith('1603')) return 'it began with TLS, and this port serves plain amqp://';
  return "it did not begin with AMQP 0-9-1's header";
}

/** What a client says of itself in connection.start-ok. */
export interface Hello {
  connectionName: string | undefined;
  /** Undefined if its SASL mechanism names none, or names one in a way that we can't be sure of. */
  user: string | undefined;
  capabilities: Record<string, unknown>;
}

/** The password is only ever compared, and never kept. */
export interface Login {
  user?: string | undefined;
  password?: string | undefined;
}

const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' || Buffer.isBuffer(value) ? value.toString() : undefined;

function readLogin(mechanism: string, response: FieldReader): Login {
  switch (mechanism) {
    case 'PLAIN': {
      const [, user, password] = response.bytes().toString().split('\0');
      return { user, password };
    }
    case 'AMQPLAIN': {
      // The response is a table whose length is that of the response.
      const names = new Set<string>();
      const { LOGIN, PASSWORD } = response.table((name) => {
        // The broker would use the first value and we the last, so the client could pass our check as another user.
        if (names.has(name)) throw new ProtocolError('its login has a field twice');
        names.add(name);
      });
      return { user: textOf(LOGIN), password: textOf(PASSWORD) };
    }
    case 'RABBIT-CR-DEMO':
      return { user: response.bytes().toString() };
    default:
      return {};
  }
}

export function readStartOk(frame: Frame): { hello: Hello; login: Login } {
  const fields = argumentsOf(frame);
  const { connection_name: name, capabilities } = fields.table();
  const login = readLogin(fields.shortString(), fields);
  const hello = {
    connectionName: typeof name === 'string' ? name : undefined,
    user: login.user,
    capabilities: typeof capabilities === 'object' ? { ...capabilities } : {},
  };
  return { hello, login };
}

/** Returns the same connection.start-ok with another login. */
export function withLogin(frame: Frame, { user, password }: Login): Frame {
  const fields = argumentsOf(frame);
  fields.bytes();
  const properties = frame.bytes.subarray(frame.from + payloadStart + 4, fields.offset);
  fields.shortString();
  fields.bytes();
  const locale = frame.bytes.subarray(fields.offset, frame.to - 1);
  const response = Buffer.from(`\0${user}\0${password}`);
  const login = [shortString('PLAIN'), unsigned(response.length, 4), response];
  return methodFrame(0, Method.startOk, properties, ...login, locale);
}

/** Reads a connection.tune or tune-ok. A value of 0 means that there is no limit, or no heartbeat. */
export function readTuning(frame: Frame): { frameMax: number; heartbeatMs: number } {
  const fields = argumentsOf(frame);
  fields.short();
  return { frameMax: fields.long(), heartbeatMs: fields.short() * 1000 };
}

export const withFrameMax = (tuneOk: Frame, frameMax: number): Frame =>
  tuneOk.changed((bytes) => bytes.writeUInt32BE(frameMax, payloadStart + 6));

/** Reads a connection.close or a channel.close. */
export function readClose(frame: Frame): [code: number, replyText: string] {
  const fields = argumentsOf(frame);
  return [fields.short(), fields.shortString()];
}
