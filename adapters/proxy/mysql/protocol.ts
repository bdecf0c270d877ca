// The start of a connection to MySQL or MariaDB: the server's greeting, the client's response, and TLS.
import type { Socket } from 'node:net';
import { connectToService, encrypt, readExactly } from '../dependency/opening.js';
import type { Opening, OpeningContext, Protocol } from '../dependency/protocol.js';
import { converse } from './conversation.js';
import { asksForTls, fixedResponseBytes, Greeting, isResponse } from './handshake.js';
import { maxLoginBytes } from './login.js';
import { headerBytes, marks, packet, sequenceOf } from './packets.js';
import { Readers } from './readers.js';

const maxGreetingBytes = 1024;
const notMysql = 'the service did not greet as MySQL does';
const notResponse = `the client's first packet is not a login to MySQL 4.1 or later, of up to ${maxLoginBytes} bytes`;
const insistsOnTls =
  "its client insists on TLS. Put sslmode in the dependency's URL and take TLS out of the application's own settings, so that the proxy does the encrypting";
const insistsOnKey =
  "its client sends its password only over TLS. Let it ask for the server's public key, for example with allowPublicKeyRetrieval=true or --get-server-public-key";

/** Undefined if the socket ends first. A header that is not the expected one is refused without waiting for more. */
async function readPacket(
  socket: Socket,
  signal: AbortSignal,
  expected: { sequence: number; maxBytes: number; otherwise: string },
): Promise<Buffer | undefined> {
  const header = await readExactly(socket, headerBytes, signal);
  if (!header) return undefined;
  const length = header.readUIntLE(0, 3);
  if (sequenceOf(header) !== expected.sequence || length === 0 || length > expected.maxBytes)
    throw new Error(expected.otherwise);
  const payload = await readExactly(socket, length, signal);
  return payload && Buffer.concat([header, payload]);
}

/** A client that was gone before our greeting reached it has reset the connection, which a write shows. */
const hasReadOurGreeting = (client: Socket): Promise<boolean> =>
  new Promise((resolve) => (client.writable ? client.write('', (error) => resolve(!error)) : resolve(false)));

/** Undefined if the client left, and `dismissed` if the server would wait no longer. */
async function responseOf(
  client: Socket,
  server: Socket,
  signal: AbortSignal,
): Promise<Buffer | 'dismissed' | undefined> {
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  // A socket is readable when it has bytes, and when it has ended.
  const events = ['readable', 'close'];
  signal.addEventListener('abort', stop);
  for (const event of events) server.on(event, stop);
  try {
    const expected = { sequence: 1, maxBytes: maxLoginBytes, otherwise: notResponse };
    const response = await readPacket(client, waiting.signal, expected);
    return waiting.signal.aborted ? 'dismissed' : response;
  } finally {
    signal.removeEventListener('abort', stop);
    for (const event of events) server.off(event, stop);
  }
}

/** The server has said its last word, such as "Too many connections", and the client gets it as it is. */
function dismiss(client: Socket, lastWord: Buffer | null): undefined {
  if (lastWord) client.write(lastWord);
  return undefined;
}

/**
 * The greeting that a client gets offers no TLS, so a client that only prefers TLS speaks plainly. One that insists hangs
 * up, and from then on the server's offer is left in. With `prefer`, the link to the server is encrypted whenever the
 * server offers it, since that works whether or not the server or the account requires TLS.
 */
export const mysql: Protocol = () => {
  const readers = new Readers();
  /** How many clients in a row hung up when no TLS was offered, and whether one has ever gone on without it. */
  let hangUps = 0;
  let hasGoneOnPlainly = false;
  /** Why clients are left to encrypt by themselves, once they are. */
  let insistence: string | undefined;

  function onHangUp({ unreadable }: OpeningContext): void {
    // Where clients are known to do without TLS, one that hangs up was more likely killed just then.
    if (++hangUps >= (hasGoneOnPlainly ? 2 : 1)) unreadable((insistence ??= insistsOnTls));
  }

  return async (client, context): Promise<Opening | undefined> => {
    const { signal, address } = context;
    const plain = await connectToService(context);
    const first = await readPacket(plain, signal, {
      sequence: 0,
      maxBytes: maxGreetingBytes,
      otherwise: notMysql,
    });
    if (!first) throw new Error('the service closed the connection before it greeted');
    if (first[headerBytes] === marks.error) return dismiss(client, first);
    const greeting = new Greeting(first);
    if (!greeting.isValid) throw new Error(notMysql);
    if (!greeting.offersTls && address.tls !== 'disable' && address.tls !== 'prefer')
      throw new Error("the service does not offer TLS, which the dependency's URL asks for");

    const hidesTls = greeting.offersTls && insistence === undefined;
    client.write(greeting.forClient(!hidesTls));
    const response = await responseOf(client, plain, signal);
    if (response === 'dismissed') return dismiss(client, plain.read() as Buffer | null);
    if (!response) {
      if (hidesTls && (await hasReadOurGreeting(client))) onHangUp(context);
      return undefined;
    }
    if (!isResponse(response)) throw new Error(notResponse);
    if (asksForTls(response)) {
      context.unreadable(insistence ?? insistsOnTls);
      plain.write(response);
      return { server: plain };
    }
    if (hidesTls) [hangUps, hasGoneOnPlainly] = [0, true];

    const usesTls = greeting.offersTls && address.tls !== 'disable';
    const payload = greeting.forServer(response, usesTls);
    if (usesTls) plain.write(packet(1, payload.subarray(0, fixedResponseBytes)));
    const server = usesTls ? await encrypt(plain, context) : plain;
    server.write(packet(usesTls ? 2 : 1, payload));
    const onKeyRefused = (): void => {
      if (hidesTls) context.unreadable((insistence ??= insistsOnKey));
    };
    const login = { nonce: greeting.nonce, usesTls, onKeyRefused };
    return { server, follow: (link) => converse(link, readers, greeting.agreementWith(response), login) };
  };
};
