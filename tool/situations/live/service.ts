import { basename, join } from 'node:path';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Logger } from 'pino';
import { nowMs, until, wallMs } from '../../../base/clock.js';
import { Link } from '../../../rabbitmq/client/link.js';
import { type OutboundMessage, Outbox } from '../../../rabbitmq/client/outbox.js';
import type { Settings } from '../../../runtime/settings.js';
import { InputError } from '../../../base/errors.js';
import type { Scope } from '../../../schemas/routing.js';
import { StateFolder } from '../../durable/state-folder.js';
import type { Detector } from '../detector.js';
import type { DetectedSituation } from '../event.js';
import { fixedPartsOf, type RuleSet } from '../rule-set.js';
import { CallQueue } from './calls/call-queue.js';
import { type Target, targetsOf } from './calls/targets.js';
import { changeReader } from './changes.js';
import { DurableDetector, type DetectorLogRecord, type Line, type Saved } from './durable-detector.js';
import { lockFolder } from './folder-lock.js';
import { lateEventMessage, situationMessages } from './outbound-messages.js';
import { consumeInputs, queuedInputs, bodyTextOf, waitingIn } from './queues.js';
import { type Listening, listenFor } from './sockets.js';

export interface ServiceOptions {
  set: RuleSet;
  settings: Settings;
  log: Logger;
  onSituation: (situation: DetectedSituation) => void;
  /** Called when the detector cannot go on, for example because the disk is full. */
  onError: (error: unknown) => void;
}

const tickMs = 200;
const checkpoints = { everyMs: 30_000, bytes: 64 * 2 ** 20 };
const maxWarnings = 100;

/**
 * Runs a detector on live inputs. It reads events from RabbitMQ queues and from TCP and UDP sockets, and publishes
 * the situations. A message is acked only after it is in the detector's log, so that a crash loses none.
 */
export class DetectorService {
  /** The number of situations that each rule has begun. */
  readonly begun = new Map<string, number>();
  readonly calls: CallQueue;
  readonly #options: ServiceOptions;
  readonly #scope: Scope | undefined;
  /** In a run, this goes into the queues' names, so that each run has its own. */
  readonly #tag: string | undefined;
  readonly #outbox: Outbox;
  readonly #link: Link | undefined;
  readonly #folder: StateFolder<Saved, DetectorLogRecord> | undefined;
  readonly #readChange: (content: Buffer) => string;
  readonly #unsent = new Set<OutboundMessage>();
  readonly #sockets: Listening[] = [];
  readonly #durable: DurableDetector;
  #lines: Line[] = [];
  /**
   * The AMQP channel to ack on. `Link.channel` won't do: it is set only after the set-up, during which deliveries
   * already begin.
   */
  #channel: ConfirmChannel | undefined;
  #lastMessage: ConsumeMessage | undefined;
  #isFlushDue = false;
  #isAsking = false;
  #needsSync = false;
  #checkpointAtMs = nowMs();
  #ticker: NodeJS.Timeout | undefined;

  /** Creates the service. If it reads queues outside a run, it first locks the folder in which it keeps its state. */
  static async open(options: ServiceOptions, signal: AbortSignal): Promise<DetectorService> {
    const { set, settings } = options;
    const hasQueues = queuedInputs(set).length > 0;
    if (hasQueues && settings.brokerUrl === '')
      throw new InputError('These rules read from RabbitMQ: give --broker, or a file with --input.');
    if (!hasQueues || settings.testbed) return new DetectorService(options);
    const path = join(settings.dataDir, 'detectors', set.name);
    const folder = new StateFolder<Saved, DetectorLogRecord>(path);
    await lockFolder(path, () => folder.giveUp(), signal);
    return new DetectorService(options, folder);
  }

  constructor(options: ServiceOptions, folder?: StateFolder<Saved, DetectorLogRecord>) {
    const { set, settings, log } = options;
    const { brokerUrl, run } = settings;
    this.#options = options;
    this.#scope = settings.testbed
      ? { system: settings.system, systemVersion: settings.systemVersion, run }
      : set.system && { system: set.system.name, systemVersion: set.system.version, run };
    this.#tag = settings.testbed ? basename(settings.testbed) : undefined;
    this.#readChange = changeReader(set.metamodels, run);
    this.#outbox = new Outbox(Math.max(settings.maxPendingBytes, 64 * 2 ** 20));
    this.#folder = folder;
    this.#link = brokerUrl === '' ? undefined : this.#linkTo(brokerUrl);
    this.calls = new CallQueue(this.#targetsOf(set), log);
    let warnings = 0;
    this.#durable = new DurableDetector(set, this.#folder, {
      situation: (situation) => {
        if (situation.phase !== 'end')
          this.begun.set(situation.situation, (this.begun.get(situation.situation) ?? 0) + 1);
        options.onSituation(situation);
        this.calls.add(situation);
        if (this.#link) this.#send(situationMessages(situation, set.name, this.#scope));
      },
      late: (input, text) =>
        set.late === 'publish' && this.#link && this.#send([lateEventMessage(set.name, input, text)]),
      overflowed: (rule, limit) =>
        log.warn({ rule, limit }, 'a rule has reached a limit, and its results may be incomplete'),
      malformed: (input, text, reason) =>
        ++warnings <= maxWarnings &&
        log.warn({ input, line: text.slice(0, 200) }, `skipped a line: ${reason}`),
      resend: (messages) => this.#send(messages),
      unsent: () => [...this.#unsent],
      calls: this.calls,
    });
  }

  get detector(): Detector {
    return this.#durable.detector;
  }

  /** Starts reading the inputs. Returns the TCP and UDP ports that it listens on, by input. */
  async start(): Promise<Record<string, object>> {
    const ports: Record<string, object> = {};
    this.#durable.apply({ wallMs: wallMs(), clock: 'forgive' });
    for (const [name, spec] of Object.entries(this.#options.set.inputs)) {
      for (const protocol of ['tcp', 'udp'] as const) {
        const socket =
          spec[protocol] &&
          (await listenFor(protocol, spec[protocol], (lines) =>
            lines.forEach((line) => this.#take(name, line, false)),
          ));
        if (socket && this.#sockets.push(socket)) ports[name] = { ...ports[name], [protocol]: socket.port };
      }
    }
    if (this.#sockets.length + queuedInputs(this.#options.set).length === 0)
      throw new InputError(
        'No input says where its events come from: give it an exchange, tcp or udp, or give a file with --input.',
      );
    await this.#link?.open();
    this.calls.start((rule, called) => {
      this.#safely(() => this.#durable.apply({ rule, called }));
      this.#needsSync = true;
    });
    this.#ticker = setInterval(() => this.#safely(() => this.#tick()), tickMs);
    return ports;
  }

  /** Switches to a new rule set. Throws an InputError if the change needs a restart, as a new input does. */
  reload(set: RuleSet): void {
    if (fixedPartsOf(set) !== fixedPartsOf(this.#options.set))
      throw new InputError(
        'The file has changed its name, system, metamodels or late, or the source of an input. That takes a restart.',
      );
    const targets = this.#targetsOf(set);
    this.#flush();
    this.calls.targets = targets;
    this.#durable.reload(set);
  }

  /**
   * Stops the service. In a run, it first processes everything in its queues, and fires the rules that are due by
   * now.
   */
  async stop(): Promise<void> {
    const isRun = this.#options.settings.testbed !== '' && this.#ticker !== undefined;
    clearInterval(this.#ticker);
    if (isRun && !(await until(() => this.#hasCaughtUp(), { timeoutMs: 10_000 })))
      this.#options.onError(new InputError('The detector could not catch up with its inputs.'));
    for (const socket of this.#sockets) socket.close();
    this.#safely(() => this.#flush());
    if (isRun) this.detector.finishAt(wallMs());
    await until(() => this.#outbox.isEmpty || !this.#link?.channel, { timeoutMs: 5000 });
    await this.#link?.close();
    await this.calls.stop();
    this.#safely(() => this.#durable.checkpoint());
    this.#folder?.close();
  }

  /** A run provokes situations on purpose, so its detector must not page anyone or change a real system. */
  #targetsOf(set: RuleSet): Map<string, Target> {
    return this.#options.settings.testbed ? new Map<string, Target>() : targetsOf(set);
  }

  async #hasCaughtUp(): Promise<boolean> {
    const { set } = this.#options;
    const channel = this.#link?.channel;
    if (!channel && queuedInputs(set).length > 0) return false;
    const waiting = channel ? await waitingIn(channel, { set, tag: this.#tag }).catch(() => Infinity) : 0;
    return waiting === 0 && this.#lines.length === 0;
  }

  #linkTo(brokerUrl: string): Link {
    const { set, log } = this.#options;
    const take = (input: string, message: ConsumeMessage): void => {
      const format = set.inputs[input]?.format;
      const text = format === 'changes' ? this.#readChange(message.content) : bodyTextOf(message.content);
      for (const line of format === 'graphite' || format === 'squid' ? text.split('\n') : [text])
        if (!this.#durable.isRepeat(input, line, message.fields.redelivered)) this.#take(input, line, true);
      this.#lastMessage = message;
      this.#flushSoon();
    };
    return new Link({
      url: brokerUrl,
      name: `eventsim detector ${set.name}`,
      setup: (channel) => {
        this.#flush();
        this.#durable.expectRepeats();
        this.#channel = channel;
        return consumeInputs(channel, {
          set,
          brokerUrl,
          scope: this.#scope,
          tag: this.#tag,
          take: (input, message) => channel === this.#channel && take(input, message),
        });
      },
      onUp: (channel) => {
        this.#outbox.use(channel);
        this.#durable.apply({ wallMs: wallMs(), clock: 'forgive' });
      },
      onDown: (reason) => {
        this.#outbox.use((this.#channel = this.#lastMessage = undefined));
        log.warn({ reason }, 'no broker connection; trying again');
      },
    });
  }

  #take(input: string, line: string, isQueued: boolean): void {
    if (line.trim() !== '') this.#lines.push([input, line, isQueued]);
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (!this.#isFlushDue) setImmediate(() => this.#safely(() => this.#flush()));
    this.#isFlushDue = true;
  }

  #flush(): void {
    const [lines, message] = [this.#lines, this.#lastMessage];
    [this.#lines, this.#lastMessage, this.#isFlushDue] = [[], undefined, false];
    if (lines.length > 0) this.#durable.apply({ wallMs: wallMs(), lines });
    this.#needsSync ||= lines.some(([, , isQueued]) => isQueued);
    try {
      if (message) this.#channel?.ack(message, true);
    } catch {
      // The AMQP channel has closed. The broker will redeliver these messages, and they will be recognised as
      // repeats.
    }
  }

  #tick(): void {
    const durable = this.#durable;
    const [input] = queuedInputs(this.#options.set);
    const channel = this.#link?.channel;
    this.#flush();
    // Without a connection, a queue's silence proves nothing, so the clock does not advance.
    if (input === undefined || channel) durable.apply({ wallMs: wallMs(), clock: 'tick' });
    if (this.#needsSync) this.#folder?.sync();
    this.#needsSync = false;
    if (
      nowMs() - this.#checkpointAtMs > checkpoints.everyMs ||
      (this.#folder?.bytes ?? 0) > checkpoints.bytes
    ) {
      durable.checkpoint();
      this.#checkpointAtMs = nowMs();
    }
    if (input === undefined || !channel || !durable.awaitsAcks || this.#isAsking) return;
    const forgetAcked = durable.markAcked();
    this.#isAsking = true;
    // Once the broker answers, it has all the acks sent so far, and those lines need not be remembered any longer.
    void waitingIn(channel, { set: this.#options.set, tag: this.#tag })
      .then(
        () => this.#link?.channel === channel && this.#safely(forgetAcked),
        () => {},
      )
      .finally(() => (this.#isAsking = false));
  }

  #send(messages: readonly OutboundMessage[]): void {
    for (const own of messages) {
      this.#unsent.add(own);
      const onDone = (isConfirmed: boolean): void => {
        this.#unsent.delete(own);
        if (!isConfirmed)
          this.#options.onError(
            new InputError('The broker is not taking situations, and there is no room for more.'),
          );
      };
      this.#outbox.send({ ...own, onDone });
    }
  }

  #safely(act: () => void): void {
    try {
      act();
    } catch (error) {
      this.#options.onError(error);
    }
  }
}
