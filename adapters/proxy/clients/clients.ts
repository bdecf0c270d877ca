import { until } from '../../../base/clock.js';
import type { EndCommand } from '../../../schemas/generated.js';
import { proxiedIncarnation } from '../../../schemas/routing.js';
import { newIncarnation, type AdapterAgent } from '../../agent/adapter-agent.js';
import { Client } from './client.js';
import type { KnownKeys } from './known-keys.js';

const maxClients = 2000;
/** How long a client is remembered after it has closed its last connection. Some programs connect for each message. */
const lingerMs = 5000;
const disconnectTimeoutMs = 3000;

interface ClientEntry {
  client: Client;
  /** For an instance that a run started, how many times it has been started. The run tells us when it ends. */
  start?: number;
  linger?: NodeJS.Timeout;
}

/** Keeps a `Client` for each instance behind the proxy, and decides when its incarnation has ended. */
export class Clients {
  readonly #agent: AdapterAgent;
  readonly #run: string;
  readonly #warn: (message: string) => void;
  readonly #entries = new Map<string, ClientEntry>();
  readonly #known: KnownKeys | undefined;

  constructor(agent: AdapterAgent, run: string, warn: (message: string) => void, known?: KnownKeys) {
    this.#known = known;
    this.#agent = agent;
    this.#warn = warn;
    this.#run = run;
  }

  /** Adds an instance that a run is about to start. */
  expect(component: string, instance: string, start = 1): void {
    this.#entries.set(instance, {
      client: this.#begin(component, instance, proxiedIncarnation(this.#run, instance, start)),
      start,
    });
  }

  get all(): Client[] {
    return [...this.#entries.values()].map(({ client }) => client);
  }

  find(instance: string): Client | undefined {
    return this.#entries.get(instance)?.client;
  }

  /** Outside a run, all connections of one component from one address count as one instance. */
  findOrAdd(component: string, address: string): Client | undefined {
    const instance = `${component}@${address}`;
    const entry = this.#entries.get(instance);
    clearTimeout(entry?.linger);
    if (entry) return entry.client;
    if (this.#entries.size >= maxClients) {
      this.#warn(`${instance} passes unobserved: the proxy already follows ${maxClients} instances`);
      return undefined;
    }
    const client = this.#begin(component, instance, newIncarnation());
    this.#entries.set(instance, { client });
    return client;
  }

  /** Called when a connection ends. Outside a run, a client that has no connections left is taken to have ended. */
  left(client: Client, wasOrderly: boolean): void {
    const { instance } = client.reporter.identity;
    const entry = this.#entries.get(instance);
    // A run waits for a shovel that is away, and must hear of that before it takes the silence for the end.
    if (client.isShovel) client.reporter.beat();
    if (!entry || entry.start !== undefined || client.connections > 0) return;
    const end = (): void => {
      this.#entries.delete(instance);
      this.#agent.end(client.reporter, wasOrderly ? 'clean' : 'crashed');
    };
    entry.linger = setTimeout(end, wasOrderly ? lingerMs : 0).unref();
  }

  /**
   * Ends an incarnation that the run reports as dead, once all that it sent has been forwarded, and expects the next.
   */
  async end({ id, incarnation, ending }: EndCommand): Promise<void> {
    const entry = [...this.#entries.values()].find(
      ({ client }) => client.reporter.identity.incarnation === incarnation,
    );
    if (entry?.start === undefined) return;
    const { client, start } = entry;
    const { reporter } = client;
    for (const connection of client.open) connection.drain();
    if (!(await until(() => client.open.size === 0, { timeoutMs: disconnectTimeoutMs, everyMs: 5 }))) {
      return reporter.reply(id, 'it is still connected');
    }
    // The run repeats the command until it is answered, so an earlier copy may have done the work while we waited.
    if (this.find(reporter.identity.instance) !== client) return;
    this.#agent.end(reporter, ending);
    this.expect(client.component, reporter.identity.instance, start + 1);
    reporter.reply(id, null);
  }

  #begin(component: string, instance: string, incarnation: string): Client {
    return new Client(this.#agent, component, this.#agent.begin(instance, incarnation), this.#known);
  }
}
