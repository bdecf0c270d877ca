import type { UpstreamAddress } from '../relay/sockets.js';

/** Reads an amqp:// or amqps:// URL. */
export function brokerAddress(url: string): UpstreamAddress {
  const { protocol, hostname, port } = new URL(url);
  const tls = protocol === 'amqps:';
  // A URL writes an IPv6 address in brackets, and a socket takes it without them.
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (tls ? 5671 : 5672)), tls };
}
