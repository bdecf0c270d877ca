// The opener for protocols such as Redis and HTTP, in which the client speaks first and TLS is not negotiated.
import type { Socket } from 'node:net';
import { connectToService, encrypt, readExactly } from './opening.js';
import type { Opening, OpeningContext } from './protocol.js';

/** A client that wants TLS says so as soon as it has connected. One that is silent for this long is a pool's spare. */
const firstByteTimeoutMs = 1000;

export const clientStartedTls =
  'the client started TLS itself. Turn TLS off in the client, and ask for it in the URL of the dependency';

/** A ClientHello is a TLS record of type 22, and no command or request starts with that byte. */
export const startsTls = (firstByte: number | undefined): boolean => firstByte === 0x16;

async function peek(client: Socket, signal: AbortSignal): Promise<number | undefined> {
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  const timer = setTimeout(stop, firstByteTimeoutMs);
  signal.addEventListener('abort', stop);
  const first = await readExactly(client, 1, waiting.signal);
  clearTimeout(timer);
  signal.removeEventListener('abort', stop);
  if (first) client.unshift(first);
  return first?.[0];
}

/**
 * Connects to the service, with TLS if its address asks for it. A client that starts TLS itself must reach the service
 * without ours around it, so we wait for its first byte before we encrypt. With a plain service there is nothing to
 * decide, and the conversation notices the ClientHello.
 */
export async function openPlainOrTls(
  client: Socket,
  context: OpeningContext,
  follow: NonNullable<Opening['follow']>,
): Promise<Opening> {
  const isPlain = context.address.tls === 'disable';
  const hasOwnTls = !isPlain && startsTls(await peek(client, context.signal));
  const server = await connectToService(context);
  if (!hasOwnTls) return { server: isPlain ? server : await encrypt(server, context), follow };
  context.unreadable(clientStartedTls);
  return { server };
}
