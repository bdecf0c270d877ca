// The start of a connection to PostgreSQL: the requests for encryption, a cancel request, or the startup packet.
import type { Socket } from 'node:net';
import { connectToService, encrypt, readExactly } from '../dependency/opening.js';
import type { Opening, OpeningContext, Protocol } from '../dependency/protocol.js';
import { converse } from './conversation.js';
import { Body, message } from './messages.js';
import { sqlReaders } from './settings.js';

/** A packet starts with its length and one of these, or else the version of the protocol. */
const codes = { cancel: 80_877_102, tls: 80_877_103, gss: 80_877_104 };
const tlsRequest = Buffer.from([0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f]);
const terminate = message('X');
const tlsHandshake = 0x16;
/** PostgreSQL's own limit, with the length itself. */
const maxStartupBytes = 10_004;

const insistsOnTls =
  "its client insists on TLS. Put sslmode in the dependency's URL and take it out of the application's own settings, so that the proxy does the encrypting";

/** Asks the server for TLS, and says whether it agreed. */
async function offersTls(server: Socket, { signal }: OpeningContext): Promise<boolean> {
  server.write(tlsRequest);
  const answer = (await readExactly(server, 1, signal))?.toString('latin1');
  if (answer !== 'S' && answer !== 'N') throw new Error('the service did not answer as PostgreSQL does');
  // Bytes that come before the handshake would pass for encrypted ones.
  if (server.readableLength > 0)
    throw new Error('the service sent more than its answer to the request for TLS');
  return answer === 'S';
}

async function connect(context: OpeningContext, hasAskedForTls: boolean): Promise<Socket> {
  const { tls } = context.address;
  const server = await connectToService(context);
  if (tls === 'disable' || (tls === 'prefer' && !hasAskedForTls)) return server;
  if (await offersTls(server, context)) return encrypt(server, context);
  if (tls === 'prefer') return server;
  throw new Error("the service does not offer TLS, which the dependency's URL asks for");
}

/** Lets the client speak TLS with the server itself. It is undefined if the server will not. */
async function passEncrypted(client: Socket, context: OpeningContext): Promise<Opening | undefined> {
  const server = await connectToService(context);
  if (!(await offersTls(server, context))) return void server.destroy();
  context.unreadable(insistsOnTls);
  client.write('S');
  return { server };
}

/** A client that was gone before our answer reached it has reset the connection, which a write shows. */
const hasReadOurAnswer = (client: Socket): Promise<boolean> =>
  new Promise((resolve) => (client.writable ? client.write('', (error) => resolve(!error)) : resolve(false)));

function isReplication(startup: Buffer): boolean {
  const body = new Body(startup, 0);
  for (let name = body.string(); name !== ''; name = body.string()) {
    const value = body.string();
    if (name === 'replication') return !/^(f|n|of|0)/i.test(value);
  }
  return false;
}

export const postgres: Protocol = () => {
  const readers = sqlReaders();
  /** How many clients in a row hung up when TLS was declined, and whether one has ever gone on without it. */
  let hangUps = 0;
  let hasGoneOnPlainly = false;
  // Where clients are known to do without TLS, one that hangs up was more likely killed just then.
  const clientsInsist = (): boolean => hangUps >= (hasGoneOnPlainly ? 2 : 1);

  return async (client, context) => {
    const declined = new Set<number>();
    for (;;) {
      const head = await readExactly(client, 8, context.signal);
      if (!head) {
        if (!declined.has(codes.tls) || context.signal.aborted || !(await hasReadOurAnswer(client)))
          return undefined;
        hangUps++;
        if (clientsInsist()) context.unreadable(insistsOnTls);
        return undefined;
      }
      // node-postgres says goodbye before its startup packet if it is closed while it connects.
      if (head.subarray(0, terminate.length).equals(terminate)) return undefined;
      if (head[0] === tlsHandshake && head[1] === 3) {
        context.unreadable(insistsOnTls);
        const server = await connectToService(context);
        server.write(head);
        return { server };
      }
      const [length, code] = [head.readInt32BE(0), head.readInt32BE(4)];
      if (length < 8 || length > maxStartupBytes)
        throw new Error(
          `the client's first packet is not PostgreSQL's, which has 8 to ${maxStartupBytes} bytes`,
        );
      if (code === codes.tls || code === codes.gss) {
        if (length !== 8 || declined.has(code))
          throw new Error('the client asked for encryption in a way that PostgreSQL refuses');
        const encrypted = code === codes.tls && clientsInsist() && (await passEncrypted(client, context));
        if (encrypted) return encrypted;
        declined.add(code);
        client.write('N');
        continue;
      }
      const rest = length > 8 ? await readExactly(client, length - 8, context.signal) : Buffer.alloc(0);
      if (!rest) return undefined;
      if (declined.has(codes.tls) && !clientsInsist()) [hangUps, hasGoneOnPlainly] = [0, true];
      const server = await connect(context, declined.has(codes.tls));
      server.write(Buffer.concat([head, rest]));
      return code === codes.cancel
        ? { server }
        : { server, follow: (link) => converse(link, readers, isReplication(rest)) };
    }
  };
};
