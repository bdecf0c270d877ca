import { Method } from '../../../../rabbitmq/model/methods.js';
import { type FieldReader, shortString, unsigned } from './fields.js';
import { type Frame, payloadStart, ProtocolError } from './frames.js';
import { argumentsOf, methodFrame } from './method-frames.js';

export const protocolHeader = Buffer.from('AMQP\0\0\x09\x01', 'latin1');
/** RabbitMQ speaks 0-9-1 to these too, which older clients send. */
const acceptedHeaders = new Set(['00000901', '01010009', '01010901'].map((version) => `414d5150${version}`));

/** Undefined for a header that the proxy serves. The bytes may be anything, so they are not repeated. */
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
        // The broker would read the first of two, and we the last.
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

/** The same connection.start-ok, with another login. */
export function withLogin(frame: Frame, { user, password }: Login): Frame {
  const fields = argumentsOf(frame);
  fields.bytes();
  const properties = frame.subarray(payloadStart + 4, fields.offset);
  fields.shortString();
  fields.bytes();
  const locale = frame.subarray(fields.offset, -1);
  const response = Buffer.from(`\0${user}\0${password}`);
  const login = [shortString('PLAIN'), unsigned(response.length, 4), response];
  return methodFrame(0, Method.startOk, properties, ...login, locale);
}

/** Of connection.tune or tune-ok. In each, 0 means that there is no limit, or no heartbeat. */
export function readTuning(frame: Frame): { frameMax: number; heartbeatMs: number } {
  const fields = argumentsOf(frame);
  fields.short();
  return { frameMax: fields.long(), heartbeatMs: fields.short() * 1000 };
}

export function withFrameMax(tuneOk: Frame, frameMax: number): Frame {
  const changed = Buffer.from(tuneOk);
  changed.writeUInt32BE(frameMax, payloadStart + 6);
  return changed;
}

/** Of connection.close or channel.close. */
export function readClose(frame: Frame): [code: number, replyText: string] {
  const fields = argumentsOf(frame);
  return [fields.short(), fields.shortString()];
}
