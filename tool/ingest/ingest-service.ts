import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Logger } from 'pino';
import { nowMs, sleep } from '../../base/clock.js';
import { clockSlackMs } from '../../ledger/tracker/live-judge.js';
import { QueueDepths } from '../../constraints/queue-depths.js';
import { Inspector } from '../../rabbitmq/client/inspector.js';
import { Link, withHeartbeat } from '../../rabbitmq/client/link.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import { settingMs, type Settings } from '../../runtime/settings.js';
import { type Decoded, encode, wireType } from '../../schemas/codec.js';
import { InputError, messageOf } from '../../base/errors.js';
import type { MutationBatch } from '../../schemas/generated.js';
import { splitBy } from '../../schemas/partition.js';
import { Dispatch } from './dispatch.js';
import { passTime, type TimeEntry } from '../durable/records.js';
import { declareStateStream } from '../durable/state-stream.js';
import { LeaderTerm } from '../durable/leader-term.js';
import { consumeIntake, intakeQueueOf } from './intake.js';
import { OtherPartitions } from './other-partitions.js';
import { QueueProbes } from './queue-probes.js';
import { QueueReader } from './queue-reader.js';
import { RepeatRequests } from './repeat-requests.js';
import type { Metrics } from '../metrics/metrics.js';
import type { Systems } from '../model/systems.js';

export interface IngestParts {
  settings: Settings;
  systems: Systems;
  metrics: Metrics;
  outbox: Outbox;
  log: Logger;
  /** Called when the stored state cannot be used, so that the Tool cannot go on. */
  onFatal: (error: InputError) => void;
}

const tickMs = 200;
const ticksPerSecond = 5;
const stallMs = 1000;
/** Announcing a lifecycle takes dozens of messages. In a flood of losses, counting them comes first. */
const behind = { fromMs: 200, maxAnnounced: 2 };
/** The AMQP heartbeat interval. After two missed heartbeats the broker drops a Tool, and turns to a standby. */
const heartbeatS = 3;

/**
 * Connects the Tool to the broker. It passes each incoming message to the systems, and a tick five times a second.
 * Outside a run it also stores both in a stream, so that another Tool can replay them and take over.
 */
export class IngestService {
  readonly otherPartitions: OtherPartitions;
  readonly #parts: IngestParts;
  readonly #dispatch: Dispatch;
  readonly #inspector: Inspector;
  readonly #depths: QueueDepths;
  readonly #queueReader: QueueReader;
  readonly #probes: QueueProbes;
  readonly #repeatRequests: RepeatRequests;
  readonly #link: Link;
  /** When our queue was last bound. Whatever was sent since then is in it. */
  #boundAtMs = Infinity;
  #term: LeaderTerm | undefined;
  #checkFromMs = Infinity;
  #ticks = 0;
  #stalledSinceMs: number | undefined;
  #ticker: NodeJS.Timeout | undefined;
  #extraTick: NodeJS.Immediate | undefined;

  constructor(parts: IngestParts) {
    const { settings, systems, metrics, outbox, log } = parts;
    this.#parts = parts;
    this.#dispatch = new Dispatch(settings.run, systems, metrics, outbox);
    this.#inspector = new Inspector(settings.upstreamUrl || settings.brokerUrl);
    this.#depths = new QueueDepths(this.#inspector);
    this.#queueReader = new QueueReader(
      this.#inspector,
      (reading) => outbox.send(outboundMessage('', intakeQueueOf(settings), 'QueueReading', reading)),
      log,
    );
    this.#probes = new QueueProbes(intakeQueueOf(settings));
    this.#repeatRequests = new RepeatRequests(outbox);
    this.otherPartitions = new OtherPartitions(
      { partition: settings.partition, ...splitBy(settings) },
      systems,
      outbox,
      () => this.hasState,
    );
    this.#link = new Link({
      url: settings.run === '' ? withHeartbeat(settings.brokerUrl, heartbeatS) : settings.brokerUrl,
      name: 'eventsim tool',
      setup: (channel) => this.#setUp(channel),
      onUp: (channel) => {
        outbox.use(channel);
        if (this.#term) return this.#probeQueue();
        passTime(systems, { kind: 'forgive', atMs: nowMs(), outageMs: Infinity });
        this.#delayChecks();
      },
      onDown(reason) {
        outbox.use(undefined);
        log.warn({ reason }, 'no broker connection; trying again');
      },
    });
    systems.metamodels.on(
      'change',
      () => void this.#term?.store({ kind: 'metamodels', atMs: nowMs(), ...systems.metamodels.saved }),
    );
  }

  get isConnected(): boolean {
    return this.#link.channel !== undefined;
  }

  get hasState(): boolean {
    return this.isConnected && (this.#term?.hasState ?? true);
  }

  /** Whether the state may be changed now. */
  get isActive(): boolean {
    return this.isConnected && (this.#term?.phase ?? 'active') === 'active';
  }

  /** During a replay the systems are incomplete, and their changes were already published by the previous Tool. */
  get isReplaying(): boolean {
    return this.#term?.isReplaying ?? false;
  }

  /** For how long the oldest message that the Tool has not taken has been waiting. A standby has none to take. */
  get behindMs(): number {
    return this.#term?.phase === 'standing by' ? 0 : this.#probes.behindMs(nowMs());
  }

  /** Resolves to whether every change so far has been stored. */
  async isStored(): Promise<boolean> {
    return this.hasState && (this.#term?.flush() ?? true);
  }

  async start(): Promise<void> {
    await this.#link.open();
    this.#ticker = setInterval(() => this.#tick(), tickMs);
    // From here on, even an adapter's clock shows that an event began after we started to listen.
    if (this.#term) await sleep(clockSlackMs);
  }

  async stop(): Promise<void> {
    clearInterval(this.#ticker);
    clearImmediate(this.#extraTick);
    await Promise.all([this.#link.close(async () => this.#term?.flush()), this.#inspector.close()]);
  }

  /** Stores a mutation that came by HTTP and has already been applied. */
  storeMutation(batch: MutationBatch, atMs: number): void {
    void this.#term?.store({
      kind: 'message',
      atMs,
      type: wireType('MutationBatch'),
      content: encode('MutationBatch', batch),
    });
  }

  async #setUp(channel: ConfirmChannel): Promise<void> {
    const { settings, systems, metrics, log, onFatal } = this.#parts;
    if (settings.run === '') {
      const stream = `${intakeQueueOf(settings)}.state`;
      await declareStateStream(channel, stream, settings.stateBytes);
      // The senders have had their answers and the metrics their counts, so a replay gives neither.
      const silent = new Dispatch(
        '',
        systems,
        { lag: { observe() {} }, mutations: (mutate) => mutate() },
        { send() {} },
      );
      this.#term = new LeaderTerm(channel, stream, systems, {
        replayMessage: (message, atMs) =>
          void silent.take(message, { replyTo: undefined, correlationId: undefined }, atMs),
        takingOver: () => {
          metrics.takeovers.inc();
          this.#probes.tookOver(nowMs());
        },
        began: () => {
          this.#delayChecks();
          systems.listeningSinceMs = this.#boundAtMs;
          void this.#term?.store({ kind: 'listening', atMs: this.#boundAtMs });
          log.info('this is the active Tool');
        },
        failed: (error) =>
          error instanceof InputError ? onFatal(error) : this.#link.reset(channel, messageOf(error)),
      });
    }
    const term = this.#term;
    await this.otherPartitions.listen(channel);
    await consumeIntake(channel, {
      only: term ? undefined : settings,
      own: settings,
      maxMessageBytes: settings.maxMessageBytes,
      onBound: () => (this.#boundAtMs = nowMs()),
      whenReady: (act) => (term ? term.whenActive(act) : act()),
      take: (message, delivery) => this.#take(message, delivery),
      onProbe: ({ properties }) => this.#probes.take(properties),
      onDeadLetter: (problem, routingKey, sender) => {
        this.#dispatch.tell(sender, {
          refusal: `The message is ${problem.reason}: ${problem.detail}.`,
          changed: 0,
        });
        metrics.deadLetters.inc({ reason: problem.reason });
        log.warn({ ...problem, routingKey }, 'dead-lettered a message');
      },
    });
  }

  #take(message: Decoded, { content, properties }: ConsumeMessage): Promise<boolean> {
    const atMs = nowMs();
    const toStore = this.#dispatch.take(message, properties, atMs);
    if (!this.#term || !toStore) return Promise.resolve(true);
    return this.#term.store({
      kind: 'message',
      atMs,
      type: wireType(toStore.name),
      content: toStore === message ? content : encode(toStore.name, toStore.value),
    });
  }

  #tick(): void {
    const { systems } = this.#parts;
    const isFullSecond = this.#ticks++ % ticksPerSecond === 0;
    if (isFullSecond && this.#term?.phase === 'standing by') this.#probeQueue();
    if (!this.isActive || this.#isStalled()) return;
    const atMs = nowMs();
    this.#passTime({
      kind: 'tick',
      atMs,
      queues: atMs >= this.#checkFromMs ? this.#depths.latest : undefined,
      maxAnnounced: this.behindMs > behind.fromMs ? behind.maxAnnounced : undefined,
    });
    this.#term?.saveIfDue();
    for (const model of systems.all) this.#repeatRequests.send(model, atMs);
    // If the AMQP channel has closed, the next one is bound afresh.
    this.otherPartitions.followSubscribed().catch(() => {});
    if (!isFullSecond) return;
    if (this.#term) this.#probeQueue();
    this.otherPartitions.sendSummaries();
    void this.#depths.refresh(systems.all.flatMap((model) => model.constraints.queues));
    // A run looks into the queues itself, so the Tool that it starts doesn't.
    if (this.#term) void this.#queueReader.read(systems.all);
  }

  /** One tick closes only so many lifecycles. While more are due, further ticks take turns with the messages. */
  #passTime(tick: TimeEntry): void {
    const { systems } = this.#parts;
    clearImmediate(this.#extraTick);
    passTime(systems, tick);
    this.#term?.noteWork(nowMs() - tick.atMs);
    if (systems.all.length > 0) void this.#term?.store(tick);
    if (!systems.all.some(({ ledger }) => ledger.hasMoreToClose)) return;
    this.#extraTick = setImmediate(() => {
      if (this.isActive && !this.#isStalled())
        this.#passTime({ kind: 'tick', atMs: nowMs(), queues: undefined, maxAnnounced: 0 });
    });
  }

  /**
   * A broker that blocks our publishes blocks the adapters' too. So no tick is passed on while it does, and the time is
   * afterwards discounted as an outage.
   */
  #isStalled(): boolean {
    const stalledMs = this.#term?.stalledMs ?? 0;
    if (stalledMs > stallMs) {
      this.#stalledSinceMs ??= nowMs() - stalledMs;
      return true;
    }
    if (this.#stalledSinceMs === undefined) return false;
    const record = { kind: 'forgive', atMs: nowMs(), outageMs: nowMs() - this.#stalledSinceMs } as const;
    this.#stalledSinceMs = undefined;
    passTime(this.#parts.systems, record);
    void this.#term?.store(record);
    this.#delayChecks();
    return false;
  }

  #probeQueue(): void {
    const { channel } = this.#link;
    if (channel) this.#probes.send(channel, nowMs());
  }

  /**
   * Holds back the constraints until every live instance has had time to send a heartbeat. It would count as missing
   * before.
   */
  #delayChecks(): void {
    const { heartbeatInterval, heartbeatTolerance } = this.#parts.settings;
    this.#checkFromMs = nowMs() + settingMs(heartbeatInterval) * heartbeatTolerance;
  }
}
