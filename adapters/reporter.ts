import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { nowMs, until } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { JournalWriter } from '../runtime/journal.js';
import { Link } from '../runtime/link.js';
import { letter, Outbox } from '../runtime/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { TestbedFolder } from '../runtime/testbed-folder.js';
import { type Decoded, decodeMessage } from '../schemas/codec.js';
import type { ComponentStatus, Ending } from '../schemas/generated.js';
import { controlQueue, exchanges, routingKey } from '../schemas/routing.js';
import { Batcher, type Identity } from '../runtime/batcher.js';
import { ActiveFaults, claimsInMemory } from './faults/active.js';
import { Reader } from './reading.js';

export interface ReporterOptions {
  adapter: string;
  settings: Settings;
  warn: (message: string) => void;
  onRules?: () => void;
  /** The last chance to observe something before a run is judged. */
  onClosing?: () => void;
}

interface Hosted {
  consumes: Set<string>;
  state?: (() => unknown) | undefined;
}

const maxStateLength = 16_384;
const maxQueuesListed = 100;
const maxWaitingCommands = 1000;
const closeTimeoutMs = 2000;

/** One incarnation's line to the Tool and the Simulation: observations and heartbeats out, commands in. */
export class Reporter {
  readonly identity: Identity;
  readonly batcher: Batcher;
  readonly faults: ActiveFaults;
  reader = new Reader();
  readonly #options: ReporterOptions;
  readonly #outbox: Outbox;
  readonly #link: Link;
  readonly #hosted = new Map<string, Hosted>();
  readonly #heartbeat: NodeJS.Timeout;

  constructor(options: ReporterOptions) {
    const { settings, warn } = options;
    const { system, systemVersion, run } = settings;
    const incarnation = randomBytes(8).toString('hex');
    const instance = settings.instance || `${hostname()}-${process.pid}`;
    const testbed = settings.testbed ? new TestbedFolder(settings.testbed) : undefined;
    this.#options = options;
    this.identity = { system, systemVersion, run, instance, incarnation, components: [] };
    this.#outbox = new Outbox(settings.maxPendingBytes);
    const journal = testbed && new JournalWriter(testbed.journals(instance), incarnation);
    this.batcher = new Batcher(this.identity, this.#outbox, journal, (error) => warn(messageOf(error)));
    this.faults = new ActiveFaults(testbed ? (name) => testbed.claim(name) : claimsInMemory());
    for (const command of testbed?.commands() ?? []) this.#obey(command);

    this.#link = new Link({
      url: settings.brokerUrl,
      name: `eventsim ${options.adapter} ${instance}`,
      background: true,
      setup: (channel) => this.#listen(channel),
      onUp: (channel) => {
        this.#outbox.use(channel);
        this.#beat();
      },
      onDown: (reason) => {
        this.#outbox.use(undefined);
        warn(`monitoring is interrupted, and will keep trying: ${reason}`);
      },
    });
    this.#link.start();
    this.#heartbeat = setInterval(() => this.#beat(), settingMs(settings.heartbeatInterval)).unref();
  }

  host(component: string, state?: () => unknown): Hosted {
    let hosted = this.#hosted.get(component);
    if (!hosted) {
      this.#hosted.set(component, (hosted = { consumes: new Set() }));
      this.identity.components.push(component);
    }
    if (state) hosted.state = state;
    return hosted;
  }

  /** Returns whether this is news. It is then told at once, since a run waits for it. */
  consumes(component: string, queue: string): boolean {
    const { consumes } = this.host(component);
    if (consumes.has(queue)) return false;
    if (consumes.size < maxQueuesListed) consumes.add(queue);
    this.#beat();
    return true;
  }

  /** Resolves when the broker has everything, or after two seconds. */
  async flush(ending: Ending | null = null): Promise<void> {
    this.batcher.flush(ending);
    await until(() => this.#outbox.isEmpty, { timeoutMs: closeTimeoutMs, everyMs: 5 });
  }

  async close(ending: Ending | null): Promise<void> {
    clearInterval(this.#heartbeat);
    await this.flush(ending);
    await this.#link.close();
  }

  async #listen(channel: ConfirmChannel): Promise<void> {
    const queue = controlQueue(this.identity.incarnation);
    await channel.assertQueue(queue, { exclusive: true, durable: false, maxLength: maxWaitingCommands });
    await channel.bindQueue(queue, exchanges.control, routingKey(this.identity, 'all'));
    await channel.consume(queue, (message) => message && this.#receive(message), { noAck: true });
  }

  #receive({ properties, content }: ConsumeMessage): void {
    try {
      const command = decodeMessage(properties.type, content);
      const answer = this.#obey(command);
      if (!answer) return;
      this.batcher.flush();
      const reply = { ...this.identity, ...answer, observed: this.batcher.next };
      this.#outbox.send(letter(exchanges.mutations, routingKey(this.identity, 'replies'), 'Reply', reply));
    } catch (error) {
      this.#options.warn(`ignored a command: ${messageOf(error)}`);
    }
  }

  #obey({ name, value }: Decoded): { command: string; refusal: string | null } | undefined {
    if (!('run' in value) || value.run !== this.identity.run) return undefined;
    switch (name) {
      case 'Rules':
        this.reader = new Reader(value);
        this.#options.onRules?.();
        return undefined;
      case 'FaultCommand': {
        const isAllowed = this.#options.settings.faults === 'on';
        const refusal = isAllowed ? this.faults.start(value, nowMs()) : 'EVENTSIM_FAULTS is not on';
        return { command: value.id, refusal: refusal ?? null };
      }
      case 'HealCommand':
        this.faults.heal(value.id);
        return undefined;
      case 'FlushCommand':
        if (value.closing) this.#options.onClosing?.();
        return { command: value.id, refusal: null };
      default:
        return undefined;
    }
  }

  #beat(): void {
    // A heartbeat that waited in line would tell of the past.
    if (!this.#outbox.isKeepingUp) return;
    this.batcher.flush();
    const heartbeat = {
      ...this.identity,
      adapter: this.#options.adapter,
      host: hostname(),
      pid: process.pid,
      intervalMs: Math.ceil(settingMs(this.#options.settings.heartbeatInterval)),
      observed: this.batcher.next,
      shed: this.batcher.shed,
      components: [...this.#hosted].map(([name, hosted]) => this.#statusOf(name, hosted)),
    };
    this.#outbox.send(
      letter(exchanges.heartbeats, routingKey(this.identity, 'heartbeat'), 'Heartbeat', heartbeat),
    );
  }

  #statusOf(name: string, { consumes, state }: Hosted): ComponentStatus {
    const status = { name, consumes: [...consumes], state: '{}' };
    try {
      const text = JSON.stringify(state?.() ?? {});
      if (text.length > maxStateLength) throw new Error(`it is longer than ${maxStateLength} characters`);
      return { ...status, state: text };
    } catch (error) {
      this.#options.warn(`the state of ${name} is left out: ${messageOf(error)}`);
      return status;
    }
  }
}
