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
import { OutputLog } from '../../reporting/output-log.js';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import { TrafficLog } from '../../reporting/traffic-log.js';
import { unpackBatch } from '../../schemas/batch.js';
import { decode, type Decoded, decodeMessage } from '../../schemas/codec.js';
import { type AnyFaultCommand, faultCommandIn } from '../../schemas/fault-command.js';
import type { AttachCommand, EndCommand, Ending, Rules, Step } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { type Split, splitBy, unsplit } from '../../schemas/partition.js';
import { controlQueue, exchanges, routingKey } from '../../schemas/routing.js';
import { Topology } from '../../rabbitmq/model/topology.js';
import { ActiveFaults, claimsInMemory, type Hit } from '../faults/active.js';
import type { MessageStep } from '../faults/behavior.js';
import { isMeantFor } from '../faults/selection.js';
import { Leases } from '../core/leases.js';
import { type ObservationContext, tamper } from '../core/lineage.js';
import { MessageReader } from '../core/message-reader.js';
import { Reporter } from '../core/reporter.js';

export interface AgentOptions {
  adapter: 'probe' | 'proxy';
  settings: Settings;
  /** The rules by which to read messages outside a run, in place of the key expression in the settings. */
  rules?: Partial<Rules> | undefined;
  warn: (message: string) => void;
  /** Called when the adapter starts or stops reading messages by the rules of a run. */
  onRules?: (hasRunRules: boolean) => void;
  /** Called whenever a fault may have started or ended. */
  onFaults?: () => void;
  /** Called at the last flush of a run, which is the last chance to observe anything before the run is judged. */
  onClosing?: () => void;
  /** Called when the Simulation reports that a process behind the proxy has ended. */
  onEnd?: (command: EndCommand) => void;
}

const maxWaitingCommands = 1000;
const closeTimeoutMs = 2000;
const leaseCheckMs = 100;

/** An incarnation is one start of one process. Each numbers its observations from 0. */
export const newIncarnation = (): string => randomBytes(8).toString('hex');

/**
 * The part of an adapter that talks to the rest of EventSim. The probe and the proxy each have one in their process.
 *
 * It keeps its own connection to the broker. On it, it sends the observations and heartbeats of its `Reporter`s, and
 * receives commands: the rules of a run, faults, and requests to flush. The probe has one reporter, for its own
 * process, and the proxy has one for each process behind it. In a run, the agent first reads the commands in the
 * testbed folder, because a restarted worker gets its backlog before its control queue exists.
 *
 * @example
 * // On a delivery, an adapter builds the observation, asks whether a fault applies, and records it.
 * const row = observeDelivery(agent.observationContext(reporter, 'billing'), message, queue);
 * const hit = agent.hit(reporter, 'deliver', row, undefined, message);
 * reporter.batcher.add(row);
 */
export class AdapterAgent {
  readonly id = newIncarnation();
  readonly faults: ActiveFaults;
  readonly topology = new Topology();
  reader: MessageReader;
  readonly #options: AgentOptions;
  readonly #testbed: TestbedFolder | undefined;
  readonly #outbox: Outbox;
  /** Set if the run compares its outputs with those of another. */
  readonly outputs: OutputLog | undefined;
  /** Set while `discover` watches. */
  readonly traffic: TrafficLog | undefined;
  /** Set if the run sends one event at a time. It has the keys of the last delivery to each component. */
  readonly lastKeys: Map<string, readonly string[]> | undefined;
  readonly #link: Link;
  readonly #reporters = new Set<Reporter>();
  readonly #heartbeat: NodeJS.Timeout;
  readonly #leases = new Leases(wallMs());
  /** Used while no run has sent its rules. */
  readonly #defaultReader: MessageReader;
  /** The run that has attached to this already running system. Its rules apply until its lease runs out. */
  #attachedRun: { id: string; expiresAtMs: number } | undefined;
  #leaseCheck: NodeJS.Timeout | undefined;

  constructor(options: AgentOptions) {
    const { adapter, settings, rules = { key: settings.lifecycleKey }, warn } = options;
    const testbed = settings.testbed ? new TestbedFolder(settings.testbed) : undefined;
    this.#options = options;
    this.#testbed = testbed;
    const preview = testbed?.preview();
    this.outputs = testbed && preview?.comparesOutputs ? new OutputLog(testbed.outputs) : undefined;
    this.traffic = testbed && preview?.logsTraffic ? new TrafficLog(testbed.trafficLog) : undefined;
    this.lastKeys = preview?.isOneAtATime ? new Map() : undefined;
    this.#outbox = new Outbox(settings.maxPendingBytes);
    this.reader = this.#defaultReader = new MessageReader(rules, this.topology);
    this.faults = new ActiveFaults(
      adapter,
      testbed ? (name) => testbed.claim(name) : claimsInMemory(),
      new Map(preview?.lastingNames),
    );
    for (const source of preview?.conditions ?? []) compile(source, messageVariableTypes, 'bool');
    // A command in the folder is in force however old it is, since the run removes it when the fault is healed.
    for (const command of testbed?.commands() ?? []) this.#handleCommand(command, { issuedAtMs: wallMs() });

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

  /** A run must see every key. Each Tool picks its own keys from a batch that was not split. */
  get #split(): Split {
    const { settings } = this.#options;
    return this.#attachedRun && settings.sampleOneIn > 1 ? unsplit : splitBy(settings);
  }

  /** Starts reporting for one incarnation. */
  begin(instance: string, incarnation: string): Reporter {
    const { adapter, settings, warn } = this.#options;
    const { system, systemVersion, run } = settings;
    // A journal saves the observations of a process that is killed. The proxy survives its clients, so it needs none.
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
    reporter.batcher.splitInto(this.#split);
    this.#reporters.add(reporter);
    return reporter;
  }

  end(reporter: Reporter, ending: Ending): void {
    if (!this.#reporters.delete(reporter)) return;
    // A Tool that gets only a part of the observations has its totals from the heartbeats alone.
    if (this.#split.partitions > 1) reporter.beat();
    reporter.batcher.flush(ending);
  }

  observationContext({ identity, batcher }: Reporter, component: string): ObservationContext {
    const { reader, outputs } = this;
    return { identity, reader, outputs, component, number: batcher.next, timeMs: nowMs() };
  }

  /** Returns what the faults do to a step, if any hits it. If one changes the body, the row is marked as tampered. */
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
      tamper(this.observationContext(reporter, row.component), row, message, hit.body);
    else if (hit?.body) row.flags |= Flag.tampered;
    return hit;
  }

  /** Resolves when the broker has confirmed all observations so far, or after two seconds. */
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
      this.#handleCommand(decodeMessage(properties.type, content));
    } catch (error) {
      this.#options.warn(`ignored a command: ${messageOf(error)}`);
    }
  }

  #handleCommand(message: Decoded, renewal?: { issuedAtMs: number }): void {
    const { name, value } = message;
    const { adapter, settings, onClosing, onEnd } = this.#options;
    if (!('run' in value) || value.run !== settings.run) return undefined;
    switch (name) {
      case 'Rules':
        // Outside a run, rules are accepted only in an AttachCommand, whose lease makes sure that they end.
        return settings.run === ''
          ? undefined
          : this.#useReader(new MessageReader(value, this.topology, this.#testbed?.preview().keys));
      case 'AttachCommand':
        return this.#attach(value);
      case 'ObservationBatch':
        // These are the declarations of other components, from which we can tell where a publish will be routed.
        return unpackBatch(value).forEach((row) => this.topology.learn(row));
      case 'FaultCommand':
        return this.#startFault({ ...value, ...renewal });
      case 'DependencyFaultCommand':
        // A probe's process reaches its dependencies through the proxy too.
        return adapter === 'proxy' ? this.#startFault({ ...faultCommandIn(message), ...renewal }) : undefined;
      case 'HealCommand':
        this.#leases.end(value.id);
        this.faults.heal(value.id);
        if (this.#attachedRun?.id === value.id) this.#attachedRun.expiresAtMs = 0;
        return this.#checkLeases();
      case 'FlushCommand':
        if (value.closing) onClosing?.();
        return this.#reporters.forEach((reporter) => reporter.reply(value.id, null));
      case 'RepeatCommand':
        return [...this.#reporters]
          .find(({ identity }) => identity.incarnation === value.incarnation)
          ?.repeatDeclarations();
      case 'EndCommand':
        return onEnd?.(value);
      default:
        return undefined;
    }
  }

  #useReader(reader: MessageReader): void {
    this.reader = reader;
    this.#options.onRules?.(reader.hasRunRules);
  }

  #startFault(command: AnyFaultCommand): void {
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
    const isTaken = this.#attachedRun !== undefined && this.#attachedRun.id !== id;
    const lease = isTaken ? 'another run is attached to it' : this.#leases.grant(command, wallMs());
    if (lease === undefined) return;
    const isNew = typeof lease === 'number' && !this.#attachedRun;
    if (isNew) this.#useReader(new MessageReader(decode('Rules', rules), this.topology));
    if (typeof lease === 'number') this.#attachedRun = { id, expiresAtMs: nowMs() + lease };
    for (const reporter of this.#reporters) {
      if (isNew) reporter.batcher.splitInto(this.#split);
      // The run records only what follows the reply, so the declarations are repeated after it.
      reporter.reply(id, typeof lease === 'string' ? lease : null);
      if (isNew) reporter.repeatDeclarations();
    }
    this.#checkLeases();
  }

  #checkLeases(): void {
    clearTimeout(this.#leaseCheck);
    if (this.#attachedRun && nowMs() >= this.#attachedRun.expiresAtMs) {
      this.#attachedRun = undefined;
      this.#useReader(this.#defaultReader);
      for (const { batcher } of this.#reporters) batcher.splitInto(this.#split);
    }
    if (this.faults.inForce(nowMs()).size > 0 || this.#attachedRun)
      this.#leaseCheck = setTimeout(() => this.#checkLeases(), leaseCheckMs).unref();
    // The constructor gets here too, before the owner has a reference to this agent, so the call is deferred.
    queueMicrotask(() => this.#options.onFaults?.());
  }
}
