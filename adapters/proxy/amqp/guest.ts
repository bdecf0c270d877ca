import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIPv6, type Socket } from 'node:net';
import type { Login } from './wire/handshake.js';

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

const isLoopback = (address: string): boolean => loopback.check(address, isIPv6(address) ? 'ipv6' : 'ipv4');

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** A run's containers log in with a password that the run made up. The proxy then logs in for them with `login`. */
export interface RunAccount {
  password: string;
  login: Login;
}

/** Either the client is let in, with its own login or with `login` in its place, or it is refused with a reason. */
export type Admission = { login?: Login } | { refusal: string };

/**
 * RabbitMQ lets `guest` in from loopback only. A proxy on the broker's own host makes every client look local, so it
 * has to keep that rule itself. A broker on another host sees the proxy's address, and decides for itself.
 */
export function admit(
  { user, password = '' }: Login,
  client: Pick<Socket, 'remoteAddress'>,
  upstream: Pick<Socket, 'localAddress'>,
  account: RunAccount | undefined,
): Admission {
  if (account && user === account.login.user)
    if (timingSafeEqual(digestOf(password), digestOf(account.password))) return { login: account.login };
  const isRemote = client.remoteAddress === undefined || !isLoopback(client.remoteAddress);
  // A client can send its login before our own connection has an address.
  const looksLocal = upstream.localAddress === undefined || isLoopback(upstream.localAddress);
  // With ANONYMOUS, which names no user, RabbitMQ logs a client in as guest.
  if (!isRemote || !looksLocal || (user !== undefined && user !== 'guest')) return {};
  const remedy = account ? 'Log in with the password in $AMQP_PASSWORD' : 'Log in as another user';
  return { refusal: `guest and logins with no user name are let in from loopback only. ${remedy}` };
}
