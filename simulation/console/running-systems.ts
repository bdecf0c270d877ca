import { LRUCache } from 'lru-cache';
import { stringify } from 'yaml';
import { nowMs } from '../../base/clock.js';
import { HttpError } from '../../runtime/http-server.js';
import { Link } from '../../rabbitmq/client/link.js';
import { decodeMessage } from '../../schemas/codec.js';
import { messageOf } from '../../base/errors.js';
import { exchanges } from '../../schemas/routing.js';
import type { ActionTable } from '../actions/core/action.js';
import { silentProgress } from '../render/progress.js';
import { parseScenario } from '../actions/load-scenario.js';
import { Session } from '../run/session.js';
import type { SessionOptions } from '../run/session-options.js';
import type { SystemView } from '../render/views.js';

export interface ListeningOptions extends Pick<SessionOptions, 'settings' | 'launchers' | 'observer'> {
  actions: { files: readonly string[]; table: ActionTable };
}

const maxSystems = 1000;
const maxListenedTo = 8;
const forgetAfterMs = 600_000;

export const systemId = (name: string, version: string): string =>
  Buffer.from(JSON.stringify([name, version])).toString('base64url');

/**
 * Learns from their heartbeats which systems are running on a broker. The console follows a system's observations only
 * while a page looks at it, and for ten minutes more.
 */
export class RunningSystems {
  readonly #options: ListeningOptions;
  readonly #link: Link;
  /** A system is forgotten ten minutes after it was last heard or looked at. */
  readonly #heard = new LRUCache<string, { system: SystemView; firstHeardAtMs: number }>({
    max: maxSystems,
    ttl: forgetAfterMs,
  });
  readonly #listening = new Map<
    string,
    { stop: AbortController; done: Promise<void>; idle: NodeJS.Timeout }
  >();
  readonly #failures = new Map<string, string>();

  constructor(options: ListeningOptions) {
    this.#options = options;
    this.#link = new Link({
      url: options.settings.brokerUrl,
      name: 'eventsim console',
      setup: async (channel) => {
        const { queue } = await channel.assertQueue('', { exclusive: true, maxLength: 10_000 });
        await channel.bindQueue(queue, exchanges.heartbeats, '#');
        await channel.consume(
          queue,
          (message) => message && this.#hear(message.properties.type, message.content),
          { noAck: true },
        );
      },
    });
  }

  /** The systems in the order in which they were first heard, so that the page's list stays still. */
  get all(): SystemView[] {
    return [...this.#heard.values()]
      .sort((a, b) => a.firstHeardAtMs - b.firstHeardAtMs)
      .map(({ system }) => system);
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async close(): Promise<void> {
    const all = [...this.#listening.values()];
    for (const { stop } of all) stop.abort();
    await Promise.all([this.#link.close(), ...all.map(({ done }) => done)]);
  }

  /**
   * Notes that a page is looking at this system, and starts to follow it if need be. Throws if the last attempt to
   * follow it failed.
   */
  lookAt(id: string): void {
    const system = this.#heard.get(id, { updateAgeOnGet: true })?.system;
    const failure = this.#failures.get(id);
    this.#failures.delete(id);
    if (failure !== undefined) throw new HttpError(503, failure);
    if (!system || this.#listening.get(id)?.idle.refresh()) return;
    if (this.#listening.size >= maxListenedTo)
      throw new HttpError(503, `The console follows at most ${maxListenedTo} systems at once.`);
    const { actions, ...options } = this.#options;
    const stop = new AbortController();
    const idle = setTimeout(() => stop.abort(), forgetAfterMs);
    const session = new Session({ ...options, progress: silentProgress, signal: stop.signal });
    const listen = async (): Promise<void> => {
      const { name, version } = system;
      const stated = {
        system: { name, version },
        duration: '1min',
        lifecycle: { endsAt: [name] },
        actions: actions.files.length > 0 ? actions.files : undefined,
      };
      const scenario = parseScenario(stringify(stated), 'by hand.yaml', actions.table);
      // A scenario must name an end, but we know of none. With an empty `endsAt` the ends are guessed, unless a Tool
      // that knows them announces its counts.
      await session.attend({ ...scenario, lifecycle: { ...scenario.lifecycle, endsAt: [] } }, 'listening');
    };
    const done = listen()
      .catch((error: unknown) => {
        if (!stop.signal.aborted) this.#failures.set(id, messageOf(error));
      })
      .finally(() => {
        clearTimeout(idle);
        this.#listening.delete(id);
        return session.close();
      });
    this.#listening.set(id, { stop, done, idle });
  }

  #hear(type: unknown, content: Buffer): void {
    try {
      const { name, value } = decodeMessage(type, content);
      if (name !== 'Heartbeat' || value.run !== '') return;
      const id = systemId(value.system, value.systemVersion);
      this.#heard.set(id, {
        system: { id, name: value.system, version: value.systemVersion, title: null },
        firstHeardAtMs: this.#heard.get(id)?.firstHeardAtMs ?? nowMs(),
      });
    } catch {
      // A heartbeat that cannot be decoded is ignored here. The Tool counts it and dead-letters it.
    }
  }
}
