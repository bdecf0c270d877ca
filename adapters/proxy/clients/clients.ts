import { until } from '../../../base/clock.js';
import type { EndCommand } from '../../../schemas/generated.js';
import { proxiedIncarnation } from '../../../schemas/routing.js';
import { newIncarnation, type AdapterAgent } from '../../agent/adapter-agent.js';
import { Client } from './client.js';

const maxClients = 2000;
/** A program may open a connection for each message. It is the same program. */
const lingerMs = 5000;
const disconnectTimeoutMs = 3000;

interface Entry {
  client: Client;
  /** For an instance of a run: which start of it this is. The run says when it ends. */
  start?: number;
  linger?: NodeJS.Timeout;
}

/** The programs behind the proxy, by instance, and when each incarnation of them ends. */
export class Clients {
  readonly #agent: AdapterAgent;
  readonly #run: string;
  readonly #warn: (message: string) => void;
  readonly #entries = new Map<string, Entry>();

  constructor(agent: AdapterAgent, run: string, warn: (message: string) => void) {
    this.#agent = agent;
    this.#warn = warn;
    this.#run = run;
  }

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
  meet(component: string, address: string): Client | undefined {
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

  left(client: Client, wasOrderly: boolean): void {
    const { instance } = client.reporter.identity;
    const entry = this.#entries.get(instance);
    if (!entry || entry.start !== undefined || client.connections > 0) return;
    const end = (): void => {
      this.#entries.delete(instance);
      this.#agent.end(client.reporter, wasOrderly ? 'clean' : 'crashed');
    };
    entry.linger = setTimeout(end, wasOrderly ? lingerMs : 0).unref();
  }

  async end({ id, incarnation, ending }: EndCommand, hurry: (client: Client) => void): Promise<void> {
    const entry = [...this.#entries.values()].find(
      ({ client }) => client.reporter.identity.incarnation === incarnation,
    );
    if (entry?.start === undefined) return;
    const { client, start } = entry;
    const { reporter } = client;
    hurry(client);
    if (!(await until(() => client.connections === 0, { timeoutMs: disconnectTimeoutMs, everyMs: 5 }))) {
      return reporter.reply(id, 'it is still connected');
    }
    // The command is repeated until it is answered.
    if (this.find(reporter.identity.instance) !== client) return;
    this.#agent.end(reporter, ending);
    this.expect(client.component, reporter.identity.instance, start + 1);
    reporter.reply(id, null);
  }

  #begin(component: string, instance: string, incarnation: string): Client {
    return new Client(this.#agent, component, this.#agent.begin(instance, incarnation));
  }
}
