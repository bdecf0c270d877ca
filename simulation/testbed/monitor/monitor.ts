import { EventEmitter } from 'node:events';
import type { ConsumeMessage } from 'amqplib';
import { ScratchFileError } from '../../../base/files/scratch-file.js';
import type { Ledger } from '../../../ledger/fold/ledger.js';
import { Gauges } from '../../../constraints/gauges.js';
import { type Decoded, decodeMessage } from '../../../schemas/codec.js';
import type {
  Answer,
  Change,
  Heartbeat,
  Notification,
  ObservationBatch,
  Reply,
} from '../../../schemas/generated.js';
import { defaultMetamodel, isToolsId } from '../../../schemas/model/default.js';
import type { Violation } from '../../../schemas/model/generated/model.js';
import { declarations, type Observation } from '../../../schemas/observation.js';
import { PartJoiner } from '../../../schemas/partition.js';
import type { Scope } from '../../../schemas/routing.js';
import type { RecordedBatch } from '../../recording/recording.js';
import { InstanceRegistry } from './instance-registry.js';
import { SituationLog, type SituationNews } from './situation-log.js';
import { ViolationLog } from './violation-log.js';

export interface MonitorOptions {
  scope: Scope;
  ledger: Ledger;
  maxMessageBytes: number;
  componentNames: string[];
  situationNames: readonly string[];
  /** Ends the run, when the ledger can't store its steps. */
  onError: (error: unknown) => void;
}

interface MonitorEvents {
  /** `rows` are the observations of the batch that the ledger had not seen before. */
  observations: [rows: readonly Observation[], batch: ObservationBatch];
  /** `isNew` is true for the first heartbeat of a process. */
  heartbeat: [heartbeat: Heartbeat, isNew: boolean];
  /** An adapter has answered a command. */
  reply: [reply: Reply];
  /** The Tool says that a constraint has begun to be violated, or holds again. */
  violation: [violation: Violation, isOver: boolean];
  situation: [news: SituationNews];
  /** A Tool has answered the run's own subscription, or has sent a part of it. */
  answer: [answer: Answer];
  notification: [notification: Notification];
  /** A program has sent a mutation or a subscription, which only a Tool can answer. */
  toolRequest: [message: ConsumeMessage];
}

const maxDeclarations = 20_000;
const toolRequests = new Set<Decoded['name']>(['Mutation', 'MutationBatch', 'Subscribe']);

/**
 * What a run has heard of its system so far. `take` is given each message of the run's queue. It folds observations
 * into the ledger and heartbeats into the registry, and then emits an event for the parts of the run that react to them.
 */
export class Monitor extends EventEmitter<MonitorEvents> {
  readonly scope: Scope;
  readonly ledger: Ledger;
  readonly registry = new InstanceRegistry();
  readonly gauges: Gauges;
  /** The situations as the detector published them. A verdict goes by what it printed, which no outage can lose. */
  readonly situations: SituationLog;
  readonly violations = new ViolationLog();
  readonly #declared: Observation[] = [];
  readonly #parts = new PartJoiner();
  readonly #maxMessageBytes: number;
  readonly #onError: MonitorOptions['onError'];
  #isWanted: (batch: ObservationBatch) => boolean = () => true;

  constructor({ scope, ledger, maxMessageBytes, componentNames, situationNames, onError }: MonitorOptions) {
    super();
    // Each instance behind the proxy adds a listener.
    this.setMaxListeners(0);
    this.scope = scope;
    this.ledger = ledger;
    this.gauges = new Gauges(componentNames);
    this.situations = new SituationLog(situationNames);
    this.#maxMessageBytes = maxMessageBytes;
    this.#onError = onError;
  }

  /** The observations so far that declare or bind a queue or an exchange. */
  get declared(): readonly Observation[] {
    return this.#declared;
  }

  /** From now on, a batch that fails this test is neither counted nor recorded. */
  filterBatches(isWanted: (batch: ObservationBatch) => boolean): void {
    this.#isWanted = isWanted;
  }

  /** Returns the batch to record, if the message was one. */
  take(delivery: ConsumeMessage, arrivedAtMs: number): RecordedBatch | undefined {
    let message: Decoded | undefined;
    let rows: Observation[] = [];
    try {
      message = this.#decode(delivery);
      if (message?.name === 'Change') this.#takeChange(message.value);
      if (message?.name === 'ObservationBatch') {
        if (!this.#isWanted(message.value)) return undefined;
        rows = this.ledger.add(message.value, arrivedAtMs);
      }
    } catch (error) {
      if (error instanceof ScratchFileError) this.#onError(error);
      // Otherwise the message is malformed. If it was a batch of this run, the gap in its observations' numbers shows that.
      return undefined;
    }
    if (message && toolRequests.has(message.name)) this.emit('toolRequest', delivery);
    if (message?.name === 'Answer') this.emit('answer', message.value);
    if (message?.name === 'Notification') this.emit('notification', message.value);
    if (message?.name === 'Reply') this.emit('reply', message.value);
    if (message?.name === 'Heartbeat') this.#takeHeartbeat(message.value, arrivedAtMs);
    if (message?.name !== 'ObservationBatch') return undefined;
    this.#takeObservations(rows, message.value, arrivedAtMs);
    return { arrivedAtMs, batch: message.value };
  }

  /** Gives undefined for a message of another run, and for a situation, which is JSON and is handled here. */
  #decode({ content, properties }: ConsumeMessage): Decoded | undefined {
    if (content.length > this.#maxMessageBytes) return undefined;
    if (properties.type === 'eventsim.Situation.v1') {
      this.#takeSituation(JSON.parse(content.toString()) as SituationNews & Scope);
      return undefined;
    }
    const message = decodeMessage(properties.type, content);
    if (message.name === 'Answer' || message.name === 'Notification') return message;
    if (!('run' in message.value) || message.value.run !== this.scope.run) return undefined;
    const joined = message.name === 'ObservationPart' ? this.#parts.take(message.value) : undefined;
    return joined ? { name: 'ObservationBatch', value: joined } : message;
  }

  #takeObservations(rows: readonly Observation[], batch: ObservationBatch, arrivedAtMs: number): void {
    if (batch.ending) this.registry.end(batch.incarnation);
    for (const row of rows)
      if (declarations.has(row.kind) && this.#declared.length < maxDeclarations) this.#declared.push(row);
    this.gauges.take(batch, rows, arrivedAtMs);
    this.emit('observations', rows, batch);
  }

  #takeHeartbeat(heartbeat: Heartbeat, arrivedAtMs: number): void {
    const isNew = this.registry.hear(heartbeat, arrivedAtMs);
    this.gauges.takeHeartbeat(heartbeat);
    this.emit('heartbeat', heartbeat, isNew);
  }

  #takeSituation(news: SituationNews & Scope): void {
    const isOurs = (['system', 'systemVersion', 'run'] as const).every(
      (key) => news[key] === this.scope[key],
    );
    if (!isOurs) return;
    this.situations.take(news);
    this.emit('situation', news);
  }

  #takeChange({ op, id, class: name, payload, timeMs }: Change): void {
    if (name !== 'Violation' || !isToolsId(id)) return;
    const violation = defaultMetamodel.classNamed(name).decode(payload) as unknown as Violation;
    this.violations.take(violation, op, timeMs);
    this.emit('violation', violation, op === 'remove');
  }
}
