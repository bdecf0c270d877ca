import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Logger } from 'pino';
import { nowMs } from '../../base/clock.js';
import { QueueDepths } from '../../runtime/constraints/queue-depths.js';
import { Inspector } from '../../rabbitmq/client/inspector.js';
import { Link } from '../../rabbitmq/client/link.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import { exchanges, routingKey } from '../../schemas/routing.js';
import { settingMs, type Settings } from '../../runtime/settings.js';
import { type Decoded, encode, wireType } from '../../schemas/codec.js';
import { InputError, messageOf } from '../../base/errors.js';
import type { MutationBatch } from '../../schemas/generated.js';
import { Dispatch } from './dispatch.js';
import { passTime } from '../durable/entries.js';
import { declareStateStream } from '../durable/state-stream.js';
import { LeaderTerm } from '../durable/leader-term.js';
import { consumeIntake, intakeQueueOf, knock } from './intake.js';
import type { Metrics } from '../metrics/metrics.js';
import type { Systems } from '../model/systems.js';

export interface IngestParts {
  settings: Settings;
  systems: Systems;
  metrics: Metrics;
  outbox: Outbox;
  log: Logger;
  /** The stored state is of no use, and it cannot go on. */
  onFatal: (error: InputError) => void;
}

const tickMs = 200;
const ticksPerSecond = 5;
const stallMs = 1000;
/** The broker gives up on a Tool after two of these, and turns to a standby. */
const heartbeatS = 3;

function withHeartbeat(url: string): string {
  const address = new URL(url);
  if (!address.searchParams.has('heartbeat')) address.searchParams.set('heartbeat', String(heartbeatS));
  return address.href;
}

/** The Tool's work on the broker: it feeds messages and time to the systems and, outside a run, stores both. */
export class IngestService {
  readonly #parts: IngestParts;
  readonly #dispatch: Dispatch;
  readonly #inspector: Inspector;
  readonly #depths: QueueDepths;
  readonly #link: Link;
  #term: LeaderTerm | undefined;
  #checkFromMs = Infinity;
  #ticks = 0;
  #stalledSinceMs: number | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(parts: IngestParts) {
    const { settings, systems, metrics, outbox, log } = parts;
    this.#parts = parts;
    this.#dispatch = new Dispatch(settings.run, systems, metrics, outbox);
    this.#inspector = new Inspector(settings.upstreamUrl || settings.brokerUrl);
    this.#depths = new QueueDepths(this.#inspector);
    this.#link = new Link({
      url: settings.run === '' ? withHeartbeat(settings.brokerUrl) : settings.brokerUrl,
      name: 'eventsim tool',
      setup: (channel) => this.#setUp(channel),
      onUp: (channel) => {
        outbox.use(channel);
        if (this.#term) return this.#knock();
        passTime(systems, { kind: 'forgive', atMs: nowMs(), outageMs: Infinity });
        this.#delayChecks();
      },
      onDown(reason) {
        outbox.use(undefined);
        log.warn({ reason }, 'no broker connection; trying again');
      },
    });
    systems.metamodels.listeners.add(
      () => void this.#term?.note({ kind: 'metamodels', atMs: nowMs(), kept: systems.metamodels.kept }),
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

  /** What the systems do now has been done and told before, and what they hold is not yet all. */
  get isReplaying(): boolean {
    return this.#term?.isReplaying ?? false;
  }

  /** Whether all that has been done so far is stored. */
  async isStored(): Promise<boolean> {
    return this.hasState && (this.#term?.stored ?? true);
  }

  async start(): Promise<void> {
    await this.#link.open();
    this.#ticker = setInterval(() => this.#tick(), tickMs);
  }

  async stop(): Promise<void> {
    clearInterval(this.#ticker);
    await Promise.all([this.#link.close(), this.#inspector.close()]);
  }

  /** For one that came by HTTP, and has been applied. */
  noteMutation(batch: MutationBatch, atMs: number): void {
    void this.#term?.note({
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
      this.#term = new LeaderTerm(channel, stream, systems, {
        began: () => {
          this.#delayChecks();
          log.info('this is the active Tool');
        },
        failed: (error) =>
          error instanceof InputError ? onFatal(error) : this.#link.reset(channel, messageOf(error)),
      });
    }
    const term = this.#term;
    await consumeIntake(channel, {
      only: term ? undefined : settings,
      own: settings,
      maxMessageBytes: settings.maxMessageBytes,
      whenReady: (act) => (term ? term.whenActive(act) : act()),
      take: (message, delivery) => this.#take(message, delivery),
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
    const kept = this.#dispatch.take(message, properties, atMs);
    if (!this.#term || !kept) return Promise.resolve(true);
    return this.#term.note({
      kind: 'message',
      atMs,
      type: wireType(kept.name),
      content: kept === message ? content : encode(kept.name, kept.value),
    });
  }

  #tick(): void {
    const { systems } = this.#parts;
    const isFullSecond = this.#ticks++ % ticksPerSecond === 0;
    if (isFullSecond && this.#term?.phase === 'standing by') this.#knock();
    if (!this.isActive || this.#isStalled()) return;
    const entry = {
      kind: 'tick',
      atMs: nowMs(),
      queues: nowMs() >= this.#checkFromMs ? this.#depths.latest : undefined,
    } as const;
    passTime(systems, entry);
    if (systems.all.length > 0) void this.#term?.note(entry);
    this.#term?.saveIfDue();
    if (isFullSecond) this.#tellOtherPartitions();
    if (isFullSecond) void this.#depths.refresh(systems.all.flatMap((model) => model.constraints.queues));
  }

  /** A broker that takes nothing from us takes nothing from the adapters either, so time stands still. */
  #isStalled(): boolean {
    const stalledMs = this.#term?.stalledMs ?? 0;
    if (stalledMs > stallMs) {
      this.#stalledSinceMs ??= nowMs() - stalledMs;
      return true;
    }
    if (this.#stalledSinceMs === undefined) return false;
    const entry = { kind: 'forgive', atMs: nowMs(), outageMs: nowMs() - this.#stalledSinceMs } as const;
    this.#stalledSinceMs = undefined;
    passTime(this.#parts.systems, entry);
    void this.#term?.note(entry);
    this.#delayChecks();
    return false;
  }

  #tellOtherPartitions(): void {
    const {
      systems,
      outbox,
      settings: { partitions },
    } = this.#parts;
    for (const { scope, partition, ledger } of partitions > 1 ? systems.all : [])
      outbox.send(
        outboundMessage(exchanges.partitions, routingKey(scope, 'summaries'), 'PartitionSummary', {
          ...scope,
          ...partition,
          ...ledger.summary,
        }),
      );
  }

  #knock(): void {
    this.#link.channel?.sendToQueue(intakeQueueOf(this.#parts.settings), Buffer.alloc(0), { type: knock });
  }

  /** Until every live instance has had its turn to be heard, it would count as missing. */
  #delayChecks(): void {
    const { heartbeatInterval, heartbeatTolerance } = this.#parts.settings;
    this.#checkFromMs = nowMs() + settingMs(heartbeatInterval) * heartbeatTolerance;
  }
}
