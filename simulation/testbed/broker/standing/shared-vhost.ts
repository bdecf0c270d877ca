import { z } from 'zod';
import { until } from '../../../../base/clock.js';
import { quoted } from '../../../../base/text.js';
import { Inspector } from '../../../../rabbitmq/client/inspector.js';
import { controlQueue, deadLetterQueue } from '../../../../schemas/routing.js';
import type { Definitions } from '../../../scenario/definitions.js';
import type { OwnBroker } from '../broker.js';
import { lockQueue } from '../vhost-lock.js';

const named = z.array(z.object({ name: z.string() }));
const bindingList = z.array(
  z.object({
    source: z.string(),
    destination: z.string(),
    destination_type: z.enum(['queue', 'exchange']),
    routing_key: z.string(),
    arguments: z.record(z.string(), z.unknown()).catch({}),
  }),
);

interface Contents {
  queues: string[];
  /** Without those of RabbitMQ and of EventSim. */
  exchanges: string[];
  policies: string[];
  bindings: z.output<typeof bindingList>;
}

const isEventSims = (name: string): boolean => name.startsWith('eventsim.');
const isAdapters = (queue: string): boolean => queue.startsWith(controlQueue(''));
const isRuns = (queue: string): boolean => queue.startsWith('eventsim.run.') || queue === deadLetterQueue;

const sourcesOf = (queue: string, { bindings }: Contents): string[] =>
  bindings.flatMap(({ source, destination, destination_type: type }) =>
    type === 'queue' && destination === queue ? source : [],
  );

/** Whether it is the queue of a Tool, a console, a detector, or another subscriber to EventSim's exchanges. */
function isMonitors(queue: string, contents: Contents): boolean {
  if (isEventSims(queue)) return !isAdapters(queue) && !isRuns(queue);
  const sources = sourcesOf(queue, contents);
  return sources.length > 0 && sources.every(isEventSims);
}

function mayMatch(pattern: string, name: string): boolean {
  try {
    return new RegExp(pattern).test(name);
  } catch {
    // The broker knows more forms of pattern than JavaScript does.
    return true;
  }
}

/**
 * The `/` vhost of `eventsim broker`. A run works there beside a Tool, so the vhost can't be made anew for each run. Instead a
 * run begins only if no application has anything there, and all that it has declared is removed when it ends.
 */
export class SharedVhost {
  readonly #broker: OwnBroker;
  readonly #url: string;
  /** The queues that monitors had when the run began. */
  #monitors: readonly string[] = [];

  constructor(broker: OwnBroker, url: string) {
    this.#broker = broker;
    this.#url = url;
  }

  get isMonitored(): boolean {
    return this.#monitors.length > 0;
  }

  /**
   * Says what keeps a run from beginning, if anything does. An application counts even while it is stopped, since its queues may
   * hold messages. `patterns` are those of the run's policies.
   */
  async admit(patterns: readonly string[], hasLock: boolean): Promise<string | undefined> {
    const contents = await this.#contents();
    const { queues, exchanges, policies } = contents;
    this.#monitors = queues.filter((name) => isMonitors(name, contents));
    const queue = queues.find((name) => !isEventSims(name) && !this.#monitors.includes(name));
    const limited = this.#monitors.find((name) => patterns.some((pattern) => mayMatch(pattern, name)));
    if (!hasLock && queues.includes(lockQueue)) return 'another run is using it';
    if (queue !== undefined) return `an application has the queue ${quoted(queue)} there`;
    if (queues.some(isAdapters)) return 'a monitored application is connected to it';
    if (exchanges[0] !== undefined) return `an application has the exchange ${quoted(exchanges[0])} there`;
    if (policies[0] !== undefined) return `it has the policy ${quoted(policies[0])}`;
    return limited && `a policy of this run would apply to the queue ${quoted(limited)} there`;
  }

  /**
   * Removes what a run has left, and gives the names of those queues. If a program is still using any of it after `patienceMs`,
   * that is not one of the run's, and nothing is removed.
   */
  async clear(patienceMs: number, signal: AbortSignal): Promise<{ removed: string[]; obstacle?: string }> {
    const inspector = new Inspector(this.#url);
    try {
      let obstacle: string | undefined;
      const isLeft = async (): Promise<boolean> => (obstacle = await this.#user(inspector)) === undefined;
      await until(isLeft, { timeoutMs: patienceMs, everyMs: 100, signal });
      return obstacle === undefined ? { removed: await this.#remove(inspector) } : { removed: [], obstacle };
    } finally {
      await inspector.close();
    }
  }

  /** The definitions without the queues of monitors and of other runs, which a report would take for the application's. */
  async definitions(): Promise<Definitions | undefined> {
    const all = await this.#broker.definitions();
    if (!all) return undefined;
    // A queue that reads one of the application's exchanges takes part in its routing, whoever owns it.
    const isKept = (queue: string): boolean =>
      !(isEventSims(queue) || this.#monitors.includes(queue)) ||
      all.bindings.some(({ source, destination }) => destination === queue && !isEventSims(source));
    return {
      ...all,
      queues: all.queues.filter(({ name }) => isKept(name)),
      bindings: all.bindings.filter((each) => each.destination_type !== 'queue' || isKept(each.destination)),
    };
  }

  async #user(inspector: Inspector): Promise<string | undefined> {
    const contents = await this.#contents();
    for (const queue of contents.queues) {
      const readsAnApplication = sourcesOf(queue, contents).some((name) => contents.exchanges.includes(name));
      const mayBeHarmed = readsAnApplication || !(isEventSims(queue) || isMonitors(queue, contents));
      if (mayBeHarmed && (await isRead(queue, inspector)))
        return `another program is reading the queue ${quoted(queue)}`;
    }
    return contents.queues.some(isAdapters) ? 'a monitored application has connected' : undefined;
  }

  async #remove(inspector: Inspector): Promise<string[]> {
    const { queues, exchanges, policies, bindings } = await this.#contents();
    const removed: string[] = [];
    for (const queue of queues) {
      if (isEventSims(queue) || this.#monitors.includes(queue) || (await isRead(queue, inspector))) continue;
      await inspector.ask((channel) => channel.deleteQueue(queue));
      removed.push(queue);
    }
    for (const {
      source,
      destination,
      destination_type: type,
      routing_key: key,
      arguments: extra,
    } of bindings)
      if (type === 'exchange' && !isEventSims(destination))
        await inspector.ask((channel) => channel.unbindExchange(destination, source, key, extra));
    for (const name of exchanges) await inspector.ask((channel) => channel.deleteExchange(name));
    for (const name of policies)
      await this.#broker.request('DELETE', `policies/%2F/${encodeURIComponent(name)}`);
    return removed;
  }

  async #contents(): Promise<Contents> {
    const list = async (kind: string): Promise<unknown> =>
      JSON.parse(await this.#broker.request('GET', `${kind}/%2F`));
    const names = async (kind: string): Promise<string[]> =>
      named.parse(await list(kind)).map(({ name }) => name);
    return {
      queues: await names('queues'),
      exchanges: (await names('exchanges')).filter((name) => !/^(amq\.|$)/.test(name) && !isEventSims(name)),
      policies: await names('policies'),
      bindings: bindingList.parse(await list('bindings')).filter(({ source }) => source !== ''),
    };
  }
}

async function isRead(queue: string, inspector: Inspector): Promise<boolean> {
  const state = await inspector.queue(queue);
  return state === 'exclusive' || state.consumers > 0;
}
