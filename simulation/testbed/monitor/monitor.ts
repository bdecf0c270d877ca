import { randomBytes } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { Ledger } from '../../../ledger/fold/ledger.js';
import { Batcher, type Identity } from '../../../runtime/reporting/batcher.js';
import { nowMs, until } from '../../../base/clock.js';
import { Link } from '../../../rabbitmq/client/link.js';
import { outboundMessage, Outbox } from '../../../rabbitmq/client/outbox.js';
import { type Decoded, decodeMessage, type RecordName } from '../../../schemas/codec.js';
import type { Change, Heartbeat, ObservationBatch, Records, Reply } from '../../../schemas/generated.js';
import { defaultMetamodel, isToolsId } from '../../../schemas/model/default.js';
import type { Machine, Violation } from '../../../schemas/model/generated/model.js';
import type { Declaration } from '../../../rabbitmq/model/declarations.js';
import { declarations, type Observation, observation } from '../../../schemas/observation.js';
import { exchanges, routingKey, type Scope, workloadComponent } from '../../../schemas/routing.js';
import type { SituationNews } from '../instruments/detector.js';
import type { RecordedBatch, Recorder } from '../../recording/recording.js';
import { InstanceRegistry } from './instance-registry.js';
import { PartJoiner } from '../../../schemas/partition.js';

export interface MonitorOptions {
  scope: Scope;
  /** Tells this run from every other, even where its scope has no run. */
  runId: string;
  brokerUrl: string;
  maxMessageBytes: number;
  recorder: Recorder | undefined;
  onError: (error: unknown) => void;
}

const maxPendingBytes = 256 * 2 ** 20;
const maxDeclarations = 20_000;
const maxViolations = 1000;
const prefetch = 256;
/** The broker removes the queue this long after a Simulation that was killed. */
const queueExpiryMs = 60_000;
const answerTimeoutMs = 10_000;
const longestOutageMs = 240_000;

/** Of every command that lasts. */
export const leaseMs = 10_000;
export const renewEveryMs = 1000;

/** A run's place on the broker: it records observations, follows the Tool's changes, and sends commands. */
export class Monitor {
  readonly scope: Scope;
  readonly ledger = new Ledger();
  readonly instances = new Map<string, Machine>();
  /** Of the constraints in metamodels, each with when it ended. The first thousand. */
  readonly violations: { violation: Violation; toMs: number | null }[] = [];
  readonly registry = new InstanceRegistry();
  readonly outages: { fromMs: number; toMs: number | null }[] = [];
  /** What has been declared so far. */
  readonly declared: Observation[] = [];
  /** For the workload's own observations. */
  readonly identity: Identity;
  readonly batcher: Batcher;
  readonly rowListeners = new Set<(rows: readonly Observation[], batch: ObservationBatch) => void>();
  readonly heartbeatListeners = new Set<(heartbeat: Heartbeat, isNew: boolean) => void>();
  /** Batches that it doesn't want are left out of the run. */
  wants: (batch: ObservationBatch) => boolean = () => true;
  readonly violationListeners = new Set<(violation: Violation, isOver: boolean) => void>();
  readonly situationListeners = new Set<(news: SituationNews) => void>();
  readonly replyListeners = new Set<(reply: Reply) => void>();
  readonly #options: MonitorOptions;
  readonly #outbox = new Outbox(maxPendingBytes);
  readonly #parts = new PartJoiner();
  readonly #link: Link;
  readonly #queue: string;
  #flushes = 0;

  constructor(options: MonitorOptions) {
    const { scope } = options;
    this.scope = scope;
    this.#options = options;
    this.#queue = `eventsim.run.${options.runId}`;
    const incarnation = randomBytes(8).toString('hex');
    this.identity = { ...scope, instance: workloadComponent, incarnation, components: [workloadComponent] };
    this.batcher = new Batcher(this.identity, this.#outbox, undefined, options.onError);
    this.#link = new Link({
      url: options.brokerUrl,
      name: 'eventsim run',
      setup: (channel) => this.#consume(channel),
      onUp: (channel) => {
        this.#outbox.use(channel);
        this.registry.forgive(nowMs());
        for (const outage of this.outages) outage.toMs ??= nowMs();
      },
      onDown: () => {
        this.#outbox.use(undefined);
        if (this.outages.at(-1)?.toMs !== null) this.outages.push({ fromMs: nowMs(), toMs: null });
      },
    });
  }

  get isUp(): boolean {
    return this.#link.channel !== undefined;
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async close(): Promise<void> {
    this.batcher.flush('clean');
    await until(() => this.#outbox.isEmpty || !this.#link.channel, { timeoutMs: 2000, everyMs: 5 });
    await this.#link.close((channel) => channel.deleteQueue(this.#queue));
  }

  command<Name extends RecordName>(name: Name, value: Records[Name]): void {
    this.#outbox.send(outboundMessage(exchanges.control, routingKey(this.scope, 'all'), name, value));
  }

  /** Repeats a command until it has been answered, as an adapter that is only now connecting has no queue yet. */
  async insist<Name extends RecordName>(
    name: Name,
    value: Records[Name],
    isAnswered: () => boolean,
    signal?: AbortSignal,
  ): Promise<void> {
    let askedAtMs = -Infinity;
    let sinceMs = nowMs();
    const isOver = (): boolean => {
      // Time with no broker doesn't count.
      if (!this.isUp) sinceMs = nowMs();
      else if (nowMs() - askedAtMs > 250) {
        askedAtMs = nowMs();
        this.command(name, value);
      }
      return isAnswered() || nowMs() - sinceMs > answerTimeoutMs;
    };
    await until(isOver, { timeoutMs: longestOutageMs, everyMs: 5, signal });
  }

  announce(rules: Records['Rules']): void {
    this.#outbox.send(outboundMessage(exchanges.mutations, routingKey(this.scope, 'rules'), 'Rules', rules));
  }

  /** Tells the ledger of topology that no adapter saw declared. */
  declare(news: readonly Declaration[], timeMs = nowMs()): void {
    for (const fields of news) {
      this.batcher.add(
        observation({ ...fields, component: workloadComponent, subject: this.batcher.next, timeMs }),
      );
    }
  }

  /** Through the broker, so that the Tool learns of a dead process's last steps too. */
  forward(batch: ObservationBatch): void {
    this.#outbox.send(
      outboundMessage(exchanges.mutations, routingKey(this.scope, 'observations'), 'ObservationBatch', batch),
    );
  }

  /** How many observations each live adapter had made. One that doesn't answer in time is left out. */
  async flush(awaited: () => string[], closing: boolean, signal: AbortSignal): Promise<Map<string, number>> {
    const id = `flush#${++this.#flushes}@${this.#options.runId}`;
    this.batcher.flush();
    const own = this.batcher.next;
    const answers = new Map([[this.identity.incarnation, own]]);
    const listen = ({ command, incarnation, observed }: Reply): void => {
      if (command === id && !answers.has(incarnation)) answers.set(incarnation, observed);
    };
    const isAccountedFor = (incarnation: string): boolean =>
      answers.has(incarnation) || this.ledger.incarnation(incarnation).ending !== undefined;
    const haveAllAnswered = (): boolean =>
      awaited().every(isAccountedFor) && this.ledger.incarnation(this.identity.incarnation).seen.end >= own;
    this.replyListeners.add(listen);
    try {
      await this.insist('FlushCommand', { ...this.scope, id, closing }, haveAllAnswered, signal);
    } finally {
      this.replyListeners.delete(listen);
    }
    return answers;
  }

  async #consume(channel: ConfirmChannel): Promise<void> {
    await channel.assertQueue(this.#queue, { expires: queueExpiryMs });
    for (const exchange of [exchanges.mutations, exchanges.heartbeats, exchanges.partitions])
      await channel.bindQueue(this.#queue, exchange, routingKey(this.scope, '#'));
    for (const name of ['Machine', 'Violation'])
      await channel.bindQueue(this.#queue, exchanges.changes, routingKey(this.scope, `${name}.*`));
    await channel.bindQueue(this.#queue, exchanges.situations, '#');
    await channel.prefetch(prefetch);
    await channel.consume(this.#queue, (message) => {
      const ack = (): void => {
        try {
          if (message) channel.ack(message);
        } catch {
          // The AMQP channel closed meanwhile. The batch comes again, and a repeat does no harm.
        }
      };
      const batch = message && this.#take(message);
      if (batch && this.#options.recorder) this.#options.recorder.write(batch, ack);
      else ack();
    });
  }

  /** Returns what is to be recorded. */
  #take({ content, properties }: ConsumeMessage): RecordedBatch | undefined {
    const arrivedAtMs = nowMs();
    let rows: Observation[];
    let message: Decoded;
    try {
      if (content.length > this.#options.maxMessageBytes) return undefined;
      if (properties.type === 'eventsim.Situation.v1')
        return this.#tell(JSON.parse(content.toString()) as SituationNews & Scope);
      message = decodeMessage(properties.type, content);
      if (!('run' in message.value) || message.value.run !== this.scope.run) return undefined;
      const whole = message.name === 'ObservationPart' ? this.#parts.take(message.value) : undefined;
      if (whole) message = { name: 'ObservationBatch', value: whole };
      if (message.name === 'Change') this.#follow(message.value);
      if (message.name === 'ObservationBatch' && !this.wants(message.value)) return undefined;
      rows = message.name === 'ObservationBatch' ? this.ledger.add(message.value, arrivedAtMs) : [];
    } catch {
      // The Tool counts and dead-letters it. If it was a batch of ours, its gap shows.
      return undefined;
    }
    if (message.name === 'Reply') for (const listen of this.replyListeners) listen(message.value);
    if (message.name === 'Heartbeat') {
      const isNew = this.registry.hear(message.value, arrivedAtMs);
      for (const listen of this.heartbeatListeners) listen(message.value, isNew);
    }
    if (message.name !== 'ObservationBatch') return undefined;
    if (message.value.ending) this.registry.end(message.value.incarnation);
    for (const row of rows)
      if (declarations.has(row.kind) && this.declared.length < maxDeclarations) this.declared.push(row);
    for (const listen of this.rowListeners) listen(rows, message.value);
    return { arrivedAtMs, batch: message.value };
  }

  #tell(news: SituationNews & Scope): undefined {
    const isOurs = (['system', 'systemVersion', 'run'] as const).every(
      (key) => news[key] === this.scope[key],
    );
    if (isOurs) for (const listen of this.situationListeners) listen(news);
  }

  #follow({ op, id, class: name, payload, timeMs }: Change): void {
    if (!isToolsId(id)) return;
    const element: unknown = defaultMetamodel.classNamed(name).decode(payload);
    if (op === 'remove') this.instances.delete(id);
    else if (name === 'Machine') this.instances.set(id, element as Machine);
    if (name !== 'Violation') return;
    const violation = element as Violation;
    for (const listen of this.violationListeners) listen(violation, op === 'remove');
    const open = this.violations.find((known) => known.violation.id === id && known.toMs === null);
    if (open && op === 'remove') open.toMs = timeMs;
    if (!open && op === 'add' && violation.element !== null && this.violations.length < maxViolations)
      this.violations.push({ violation, toMs: null });
  }
}
