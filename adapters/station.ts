import { randomBytes } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { nowMs, until } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { JournalWriter } from '../runtime/journal.js';
import { Link } from '../runtime/link.js';
import { Outbox } from '../runtime/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { TestbedFolder } from '../runtime/testbed-folder.js';
import { unpackBatch } from '../schemas/batch.js';
import { type Decoded, decodeMessage } from '../schemas/codec.js';
import type { EndCommand, Ending } from '../schemas/generated.js';
import { controlQueue, exchanges, routingKey } from '../schemas/routing.js';
import { Topology } from '../schemas/topology.js';
import { ActiveFaults, claimsInMemory } from './faults/active.js';
import { Reader } from './reading.js';
import { Reporter } from './reporter.js';

export interface StationOptions {
  adapter: 'probe' | 'proxy';
  settings: Settings;
  warn: (message: string) => void;
  onRules?: () => void;
  /** A fault has started or ended. */
  onFaults?: () => void;
  /** The last chance to observe something before a run is judged. */
  onClosing?: () => void;
  onEnd?: (command: EndCommand) => void;
}

const maxWaitingCommands = 1000;
const closeTimeoutMs = 2000;

export const newIncarnation = (): string => randomBytes(8).toString('hex');

/** An adapter process's line to the Tool and the Simulation. A probe speaks for one incarnation, a proxy for many. */
export class Station {
  readonly id = newIncarnation();
  readonly faults: ActiveFaults;
  readonly topology = new Topology();
  reader: Reader;
  readonly #options: StationOptions;
  readonly #testbed: TestbedFolder | undefined;
  readonly #outbox: Outbox;
  readonly #link: Link;
  readonly #reporters = new Set<Reporter>();
  readonly #heartbeat: NodeJS.Timeout;

  constructor(options: StationOptions) {
    const { adapter, settings, warn } = options;
    const testbed = settings.testbed ? new TestbedFolder(settings.testbed) : undefined;
    this.#options = options;
    this.#testbed = testbed;
    this.#outbox = new Outbox(settings.maxPendingBytes);
    this.reader = new Reader({ key: settings.lifecycleKey }, this.topology);
    this.faults = new ActiveFaults(adapter, testbed ? (name) => testbed.claim(name) : claimsInMemory());
    for (const command of testbed?.commands() ?? []) this.#obey(command);

    const beat = (): void => this.#reporters.forEach((reporter) => reporter.beat());
    this.#link = new Link({
      url: settings.brokerUrl,
      name: `eventsim ${adapter} ${settings.instance}`.trim(),
      background: true,
      setup: (channel) => this.#listen(channel),
      onUp: (channel) => {
        this.#outbox.use(channel);
        beat();
      },
      onDown: (reason) => {
        this.#outbox.use(undefined);
        warn(`monitoring is interrupted, and will keep trying: ${reason}`);
      },
    });
    this.#link.start();
    this.#heartbeat = setInterval(beat, settingMs(settings.heartbeatInterval)).unref();
  }

  begin(instance: string, incarnation: string): Reporter {
    const { adapter, settings, warn } = this.#options;
    const { system, systemVersion, run } = settings;
    // A proxy outlives what it observes, and so needs no journal.
    const folder = adapter === 'probe' ? this.#testbed?.journals(instance) : undefined;
    const reporter = new Reporter({
      identity: { system, systemVersion, run, instance, incarnation, components: [] },
      adapter,
      intervalMs: Math.ceil(settingMs(settings.heartbeatInterval)),
      outbox: this.#outbox,
      journal: folder === undefined ? undefined : new JournalWriter(folder, incarnation),
      warn,
    });
    this.#reporters.add(reporter);
    return reporter;
  }

  end(reporter: Reporter, ending: Ending): void {
    if (this.#reporters.delete(reporter)) reporter.batcher.flush(ending);
  }

  /** Resolves when the broker has everything, or after two seconds. */
  async flush(): Promise<void> {
    for (const reporter of this.#reporters) reporter.batcher.flush();
    await until(() => this.#outbox.isEmpty, { timeoutMs: closeTimeoutMs, everyMs: 5 });
  }

  async close(): Promise<void> {
    clearInterval(this.#heartbeat);
    for (const reporter of this.#reporters) this.end(reporter, 'clean');
    await this.flush();
    await this.#link.close();
  }

  async #listen(channel: ConfirmChannel): Promise<void> {
    const queue = controlQueue(this.id);
    await channel.assertQueue(queue, { exclusive: true, durable: false, maxLength: maxWaitingCommands });
    await channel.bindQueue(queue, exchanges.control, routingKey(this.#options.settings, 'all'));
    await channel.consume(queue, (message) => message && this.#receive(message), { noAck: true });
  }

  #receive({ properties, content }: ConsumeMessage): void {
    try {
      this.#obey(decodeMessage(properties.type, content));
    } catch (error) {
      this.#options.warn(`ignored a command: ${messageOf(error)}`);
    }
  }

  #obey({ name, value }: Decoded): void {
    const { settings, onRules, onFaults, onClosing, onEnd } = this.#options;
    if (!('run' in value) || value.run !== settings.run) return undefined;
    switch (name) {
      case 'Rules':
        this.reader = new Reader(value, this.topology);
        return onRules?.();
      case 'ObservationBatch':
        // What the other components have declared, so that we can tell where a publish is going.
        return unpackBatch(value).forEach((row) => this.topology.learn(row));
      case 'FaultCommand': {
        const refusal =
          settings.faults === 'on' ? this.faults.start(value, nowMs()) : 'EVENTSIM_FAULTS is not on';
        for (const reporter of this.#reporters) {
          const isMeant = reporter.identity.components.some((component) =>
            value.components.includes(component),
          );
          if (isMeant) reporter.reply(value.id, refusal ?? null);
        }
        return onFaults?.();
      }
      case 'HealCommand':
        this.faults.heal(value.id);
        return onFaults?.();
      case 'FlushCommand':
        if (value.closing) onClosing?.();
        return this.#reporters.forEach((reporter) => reporter.reply(value.id, null));
      case 'EndCommand':
        return onEnd?.(value);
      default:
        return undefined;
    }
  }
}
