import { InputError } from '../../../base/errors.js';
import { type Definitions, definitionsFile } from '../../scenario/definitions.js';
import type { Cluster } from './cluster/cluster.js';
import type { NodeControl } from './cluster/node-control.js';
import type { WayToHost } from './host-tunnel.js';

/** Takes the broker down, and returns how to bring it back with its data, at its address. */
export type TakeDown = (how: 'stop' | 'kill') => Promise<() => Promise<void>>;

/** What a scenario's `system.broker` asks of a private cluster. */
export interface ClusterSpec {
  nodes: number;
  pluginFiles: string[];
  settings: Record<string, string>;
}

export interface Broker {
  /** Undefined for a broker that is not private, on which a run may do nothing destructive unasked. */
  readonly takeDown?: TakeDown;
  /** Set if other runs can reach it. It is the address of the vhost that a run must then lock. */
  readonly lockUrl?: string;
  /** The ways into it, if it is a private cluster or `--broker` lists several nodes. */
  readonly cluster?: Cluster;
  /** The URLs that `--broker` lists, if there are several. */
  readonly namedNodes?: readonly string[];
  /** Only a private cluster has these two. */
  readonly nodes?: NodeControl;
  readonly clusterSpec?: ClusterSpec;
  /** The plug-ins that it was started with, besides the usual ones. Undefined for a broker that is not private. */
  readonly plugins?: readonly string[];
  /** Aborted if its owner ends it. */
  readonly gone?: AbortSignal;
  /** Where it came from, for the progress line. */
  readonly description: string;
  /** The address for the next run. On a broker of our own, that is a virtual host with nothing in it. */
  addressForRun(): Promise<string>;
  /** The same for EventSim's own exchanges, if they are on another broker than the application. */
  monitoringAddress?(): Promise<string>;
  /** This and `definitions` act on the run's vhost. They need the management API, so they work only on a broker that EventSim started. */
  setPolicies(policies: Definitions['policies']): Promise<void>;
  definitions(): Promise<Definitions | undefined>;
  /** Call it when a run's programs have stopped. It says why the run may not have been alone, and never rejects. */
  endRun?(): Promise<string | undefined>;
  stop(): Promise<void>;
}

/** A broker that we started, with RabbitMQ's default account, which works on loopback only. */
export interface OwnBroker extends Broker {
  /** Creates the virtual host, or makes it empty again, and returns its address. */
  freshVhost(name: string): Promise<string>;
  /** A call to the management API. */
  request(method: 'GET' | 'PUT' | 'DELETE', path: string, body?: object): Promise<string>;
  /** Only for a broker that can't connect to this host's loopback address. It gives an address that leads to that port. */
  wayToHost?: ((port: number, signal: AbortSignal) => Promise<WayToHost>) | undefined;
}

const requestTimeoutMs = 30_000;

export function ownBroker(
  {
    host,
    amqpPort,
    httpPort,
    plugins,
  }: { host: string; amqpPort: number; httpPort: number; plugins: readonly string[] },
  description: string,
  { stop, takeDown }: { stop: () => Promise<void>; takeDown: TakeDown },
): OwnBroker {
  async function request(method: 'GET' | 'PUT' | 'DELETE', path: string, body?: object): Promise<string> {
    const response = await fetch(`http://${host}:${httpPort}/api/${path}`, {
      method,
      // The broker closes an idle connection after 5 s, and a request that reuses one just then would fail.
      headers: {
        authorization: `Basic ${btoa('guest:guest')}`,
        'content-type': 'application/json',
        connection: 'close',
      },
      ...(method === 'PUT' ? { body: JSON.stringify(body ?? {}) } : {}),
      signal: AbortSignal.timeout(requestTimeoutMs),
    });
    const answer = await response.text();
    if (!response.ok && !(method === 'DELETE' && response.status === 404)) {
      throw new InputError(`The broker answered ${method} ${path} with ${response.status}: ${answer}`);
    }
    return answer;
  }

  async function freshVhost(name: string): Promise<string> {
    const vhost = encodeURIComponent(name);
    await request('DELETE', `vhosts/${vhost}`);
    await request('PUT', `vhosts/${vhost}`);
    await request('PUT', `permissions/${vhost}/guest`, { configure: '.*', write: '.*', read: '.*' });
    return `amqp://guest:guest@${host}:${amqpPort}/${vhost}`;
  }

  return {
    description,
    plugins,
    freshVhost,
    request,
    // The default vhost, so that a program which is told only a host and a port finds it too.
    addressForRun: () => freshVhost('/'),
    async setPolicies(policies) {
      for (const policy of policies) {
        // The broker has no federation plug-in, and refuses a key that it doesn't know, or a policy with none.
        const keys = Object.entries(policy.definition).filter(([key]) => !key.startsWith('federation-'));
        const own = { ...policy, vhost: '/', definition: Object.fromEntries(keys) };
        if (keys.length > 0) await request('PUT', `policies/%2F/${encodeURIComponent(policy.name)}`, own);
      }
    },
    definitions: async () => definitionsFile.parse(JSON.parse(await request('GET', 'definitions/%2F'))),
    stop,
    takeDown,
  };
}
