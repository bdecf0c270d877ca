export interface Broker {
  /** Where it came from, for the progress line. */
  readonly description: string;
  /** The address for the next run. On a broker of our own, that is a virtual host with nothing in it. */
  addressForRun(): Promise<string>;
  stop(): Promise<void>;
}

/** A broker that we started, with RabbitMQ's default account, which works on loopback only. */
export interface OwnBroker extends Broker {
  /** Creates the virtual host, or makes it empty again, and returns its address. */
  freshVhost(name: string): Promise<string>;
}

const requestTimeoutMs = 30_000;

export function ownBroker(
  { host, amqpPort, httpPort }: { host: string; amqpPort: number; httpPort: number },
  description: string,
  stop: () => Promise<void>,
): OwnBroker {
  async function request(method: 'PUT' | 'DELETE', path: string, body?: object): Promise<void> {
    const response = await fetch(`http://${host}:${httpPort}/api/${path}`, {
      method,
      headers: { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' },
      body: JSON.stringify(body ?? {}),
      signal: AbortSignal.timeout(requestTimeoutMs),
    });
    const answer = await response.text();
    if (!response.ok && !(method === 'DELETE' && response.status === 404)) {
      throw new Error(`The broker answered ${method} ${path} with ${response.status}: ${answer}`);
    }
  }

  async function freshVhost(name: string): Promise<string> {
    const vhost = encodeURIComponent(name);
    await request('DELETE', `vhosts/${vhost}`);
    await request('PUT', `vhosts/${vhost}`);
    await request('PUT', `permissions/${vhost}/guest`, { configure: '.*', write: '.*', read: '.*' });
    return `amqp://guest:guest@${host}:${amqpPort}/${vhost}`;
  }

  // The default vhost, so that a program which is told only a host and a port finds it too.
  return { description, freshVhost, addressForRun: () => freshVhost('/'), stop };
}
