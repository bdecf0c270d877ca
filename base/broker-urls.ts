// Wherever EventSim takes the URL of a broker, it also takes those of a cluster's nodes, separated by commas.

/** A password may hold a comma, so only one that stands before the next URL separates. */
export const urlsIn = (list: string): string[] => list.split(/\s*,\s*(?=amqps?:\/\/)/);

export const isCluster = (list: string): boolean => urlsIn(list).length > 1;

/** Changes each URL of the list. */
export const changeUrls = (list: string, change: (url: URL) => void): string =>
  urlsIn(list)
    .map((text) => {
      const url = new URL(text);
      change(url);
      return url.href;
    })
    .join();

export interface BrokerAddress {
  host: string;
  port: number;
  tls: boolean;
}

export function brokerAddress(url: string): BrokerAddress {
  const { protocol, hostname, port } = new URL(url);
  const tls = protocol === 'amqps:';
  // A URL writes an IPv6 address in brackets, and a socket takes it without them.
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (tls ? 5671 : 5672)), tls };
}

/** The same account and vhost, without TLS, at a port of this machine. */
export const atLocalPort = (url: string, port: number): string =>
  changeUrls(url.replace(/^amqps:/, 'amqp:'), (own) => (own.host = `127.0.0.1:${port}`));
