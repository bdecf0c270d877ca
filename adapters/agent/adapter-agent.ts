import { randomBytes } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { nowMs, until, wallMs } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { compile } from '../../base/expressions/expression.js';
import { JournalWriter } from '../../reporting/journal.js';
import { Link } from '../../rabbitmq/client/link.js';
import { type Message, messageVariableTypes } from '../../base/messages/message-variables.js';
import { Outbox } from '../../rabbitmq/client/outbox.js';
import { settingMs, type Settings } from '../../runtime/settings.js';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import { unpackBatch } from '../../schemas/batch.js';
import { decode, type Decoded, decodeMessage } from '../../schemas/codec.js';
import type { AttachCommand, EndCommand, Ending, FaultCommand, Step } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { controlQueue, exchanges, routingKey } from '../../schemas/routing.js';
import { Topology } from '../../rabbitmq/model/topology.js';
import { ActiveFaults, claimsInMemory, type Hit } from '../faults/active.js';
import type { MessageStep } from '../faults/behavior.js';
import { isMeantFor } from '../faults/selection.js';
import { Leases } from '../core/leases.js';
import { type Observer, tamper } from '../core/lineage.js';
import { Reader } from '../core/reading.js';
import { Reporter } from '../core/reporter.js';

export interface AgentOptions {
  adapter: 'probe' | 'proxy';
  settings: Settings;
  warn: (message: string) => void;
  /** The rules of a run have come, or gone. */
  onRules?: (isRuled: boolean) => void;
  /** A fault may have started or ended. */
  onFaults?: () => void;
  /** The last chance to observe something before a run is judged. */
  onClosing?: () => void;
  onEnd?: (command: EndCommand) => void;
}

const maxWaitingCommands = 1000;
const closeTimeoutMs = 2000;
const leaseCheckMs = 100;

export const newIncarnation = (): string => randomBytes(8).toString('hex');

/** An adapter process's line to the Tool and the Simulation. A probe speaks for one incarnation, a proxy for many. */
export class AdapterAgent {
  readonly id = newIncarnation();
  readonly faults: ActiveFaults;
  readonly topology = new Topology();
  reader: Reader;
  readonly #options: AgentOptions;
  readonly #testbed: TestbedFolder | undefined;
  readonly #outbox: Outbox;
  readonly #link: Link;
  readonly #reporters = new Set<Reporter>();
  readonly #heartbeat: NodeJS.Timeout;
  readonly #leases = new Leases(wallMs());
  readonly #ownReader: Reader;
  /** The run whose rules we have on loan. */
  #visitor: { id: string; expiresAtMs: number } | undefined;
  #leaseCheck: NodeJS.Timeout | undefined;

  constructor(options: AgentOptions) {
    const { adapter, settings, warn } = options;
    const testbed = settings.testbed ? new TestbedFolder(settings.testbed) : undefined;
    this.#options = options;
    this.#testbed = testbed;
    this.#outbox = new Outbox(settings.maxPendingBytes);
    this.reader = this.#ownReader = new Reader({ key: settings.lifecycleKey }, this.topology);
    this.faults = new ActiveFaults(adapter, testbed ? (name) => testbed.claim(name) : claimsInMemory());
    for (const source of testbed?.preview().conditions ?? []) compile(source, messageVariableTypes, 'bool');
    for (const command of testbed?.commands() ?? []) {
      // What stands in the folder is in force, however long ago it was put there.
      if (command.name === 'FaultCommand') command.value.issuedAtMs = wallMs();
      this.#obey(command);
    }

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

  get health(): { isConnected: boolean; pendingBytes: number } {
    return { isConnected: this.#link.channel !== undefined, pendingBytes: this.#outbox.bytes };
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
      conditions: this.topology.conditions,
      journal: folder === undefined ? undefined : new JournalWriter(folder, incarnation),
      warn,
    });
    reporter.batcher.partitions = settings.partitions;
    this.#reporters.add(reporter);
    return reporter;
  }

  end(reporter: Reporter, ending: Ending): void {
    if (this.#reporters.delete(reporter)) reporter.batcher.flush(ending);
  }

  observer({ identity, batcher }: Reporter, component: string): Observer {
    return { identity, reader: this.reader, component, number: batcher.next, timeMs: nowMs() };
  }

  /** The faults, if any, that hit a step. If one changes the body, the row is marked so. */
  hit(
    reporter: Reporter,
    step: Step,
    row: Observation,
    allows?: MessageStep['allows'],
    message?: Message,
  ): Hit | undefined {
    if (this.faults.isIdle) return undefined;
    const codec = message && this.reader.codecOf(message, row.queue);
    const hit = this.faults.hit({ step, identity: reporter.identity, row, allows, message, codec }, nowMs());
    if (hit?.body && message && step === 'deliver')
      tamper(this.observer(reporter, row.component), row, message, hit.body);
    else if (hit?.body) row.flags |= Flag.tampered;
    return hit;
  }

  /** Resolves when the broker has everything, or after two seconds. */
  async flush(): Promise<void> {
    for (const reporter of this.#reporters) reporter.batcher.flush();
    await until(() => this.#outbox.isEmpty, { timeoutMs: closeTimeoutMs, everyMs: 5 });
  }

  async close(): Promise<void> {
    clearInterval(this.#heartbeat);
    clearTimeout(this.#leaseCheck);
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
    const { settings, onClosing, onEnd } = this.#options;
    if (!('run' in value) || value.run !== settings.run) return undefined;
    switch (name) {
      case 'Rules':
        // Outside a run, rules come only with a lease.
        return settings.run === ''
          ? undefined
          : this.#read(new Reader(value, this.topology, this.#testbed?.preview().keys));
      case 'AttachCommand':
        return this.#attach(value);
      case 'ObservationBatch':
        // What the other components have declared, so that we can tell where a publish is going.
        return unpackBatch(value).forEach((row) => this.topology.learn(row));
      case 'FaultCommand':
        return this.#startFault(value);
      case 'HealCommand':
        this.#leases.end(value.id);
        this.faults.heal(value.id);
        if (this.#visitor?.id === value.id) this.#visitor.expiresAtMs = 0;
        return this.#checkLeases();
      case 'FlushCommand':
        if (value.closing) onClosing?.();
        return this.#reporters.forEach((reporter) => reporter.reply(value.id, null));
      case 'EndCommand':
        return onEnd?.(value);
      default:
        return undefined;
    }
  }

  #read(reader: Reader): void {
    this.reader = reader;
    this.#options.onRules?.(reader.isRuled);
  }

  #startFault(command: FaultCommand): void {
    const lease =
      this.#options.settings.faults === 'on'
        ? this.#leases.grant(command, wallMs())
        : 'EVENTSIM_FAULTS is not on';
    if (lease === undefined) return;
    const refusal = typeof lease === 'string' ? lease : this.faults.start(command, nowMs() + lease);
    for (const reporter of this.#reporters) {
      const { instance, components } = reporter.identity;
      if (components.some((component) => isMeantFor(command, instance, component)))
        reporter.reply(command.id, refusal ?? null);
    }
    this.#checkLeases();
  }

  #attach(command: AttachCommand): void {
    const { id, rules } = command;
    const isTaken = this.#visitor !== undefined && this.#visitor.id !== id;
    const lease = isTaken ? 'another run is attached to it' : this.#leases.grant(command, wallMs());
    if (lease === undefined) return;
    const isNew = typeof lease === 'number' && !this.#visitor;
    if (isNew) this.#read(new Reader(decode('Rules', rules), this.topology));
    if (typeof lease === 'number') this.#visitor = { id, expiresAtMs: nowMs() + lease };
    for (const reporter of this.#reporters) {
      // The run listens from the reply on.
      reporter.reply(id, typeof lease === 'string' ? lease : null);
      if (isNew) reporter.introduce();
    }
    this.#checkLeases();
  }

  #checkLeases(): void {
    clearTimeout(this.#leaseCheck);
    if (this.#visitor && nowMs() >= this.#visitor.expiresAtMs) {
      this.#visitor = undefined;
      this.#read(this.#ownReader);
    }
    if (this.faults.inForce(nowMs()).size > 0 || this.#visitor)
      this.#leaseCheck = setTimeout(() => this.#checkLeases(), leaseCheckMs).unref();
    // Commands in force are read before our owner has us in hand.
    queueMicrotask(() => this.#options.onFaults?.());
  }
}
