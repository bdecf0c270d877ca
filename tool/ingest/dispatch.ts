import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import type { Decoded } from '../../schemas/codec.js';
import type { Answer, Mutation, MutationBatch, ObservationBatch } from '../../schemas/generated.js';
import { batchIn, type Partition, sampleOneInOf, type Split } from '../../schemas/partition.js';
import type { SystemModel } from '../model/system-model.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Metrics } from '../metrics/metrics.js';
import { QueueSubscriptions } from './queue-subscriptions.js';
import type { Systems } from '../model/systems.js';

export interface Sender {
  replyTo: string | undefined;
  correlationId: string | undefined;
}

type Meters = Pick<Metrics, 'mutations'> & { lag: { observe(seconds: number): void } };

const splitRemedy = 'give both the same settings partitions and sampleOneIn';

function ifSamePartitions(model: SystemModel, { partition, partitions }: Partition): SystemModel {
  const own = model.partition;
  if (partitions !== own.partitions)
    throw new Error(
      `its sender splits the keys into ${partitions} parts, and this Tool into ${own.partitions}: ${splitRemedy}`,
    );
  if (partition > own.followed)
    throw new Error(`partition ${partition} is outside this Tool's sample: ${splitRemedy}`);
  return model;
}

/** Ten partitions and one key in ten split the keys alike, but only an adapter that samples sends all that a sample needs. */
function ifSameSplit(model: SystemModel, sender: Partition & Split): SystemModel {
  const [theirs, ours] = [sampleOneInOf(sender), sampleOneInOf(model.partition)];
  if (sender.partitions === model.partition.partitions && theirs !== ours)
    throw new Error(`its sender follows one key in ${theirs}, and this Tool one in ${ours}: ${splitRemedy}`);
  return ifSamePartitions(model, sender);
}

/** Hands each message to the model of the system that it is about, and answers a sender that gave a reply queue. */
export class Dispatch {
  readonly #run: string;
  readonly #systems: Systems;
  readonly #metrics: Meters;
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #subscriptions: QueueSubscriptions;

  /** `run` is the id of the run that this Tool was started for. It is empty for a Tool that monitors. */
  constructor(run: string, systems: Systems, metrics: Meters, outbox: Pick<Outbox, 'send'>) {
    this.#run = run;
    this.#systems = systems;
    this.#metrics = metrics;
    this.#outbox = outbox;
    this.#subscriptions = new QueueSubscriptions(outbox, systems.metamodels);
  }

  /**
   * Applies a message, and returns what must be stored for a replay, if anything. It throws if the message cannot be
   * used, unless the refusal could be sent to a reply queue.
   */
  take(message: Decoded, sender: Sender, nowMs: number): Decoded | undefined {
    const { name, value } = message;
    if (!('run' in value)) throw new Error(`a ${name} does not belong on this exchange`);
    // Each run has a Tool of its own. Only that one has the run's metamodels, so only it answers the run's senders.
    const isOurs = value.run === this.#run;
    if (!isOurs && this.#run !== '') return undefined;
    const model = () => this.#systems.modelOf(value, nowMs);
    switch (name) {
      case 'ObservationBatch':
        model().observe(this.#measureLag(value, nowMs), nowMs);
        return message;
      case 'ObservationPart':
      case 'SampledPart': {
        const sender = { followed: value.partitions, ...value };
        ifSameSplit(model(), sender).observe(this.#measureLag(batchIn(value), nowMs), nowMs, value);
        return message;
      }
      case 'PartitionSummary': {
        // Partitions send summaries all the time, so one must not create a model or keep a silent system from being
        // forgotten.
        const known = this.#systems.find(value);
        if (known && value.partition !== known.partition.partition)
          ifSamePartitions(known, value).ledger.takeSummary(value);
        return message;
      }
      case 'LifecycleNews':
        ifSamePartitions(model(), value).lifecycles.take(value.partition, value);
        return message;
      case 'QueueReading': {
        const known = this.#systems.find(value);
        known?.ledger.readings.take(value, known.alive);
        return message;
      }
      case 'Heartbeat':
        model().beat(value, nowMs);
        return message;
      case 'Rules':
        // A run has started every program itself, and its Tool must count as it does.
        model().ledger.rules = { ...value, isFullyObserved: value.run !== '' };
        return message;
      case 'RunState':
        if (value.run !== '') model().ledger.runState = value;
        return message;
      case 'Mutation':
      case 'MutationBatch':
        return isOurs && this.#answer(sender, () => this.#mutate(value, nowMs))
          ? this.#withExactVersion(message)
          : undefined;
      case 'Subscribe':
        if (isOurs) this.#answer(sender, () => this.#subscriptions.take(value, sender.replyTo, model()));
        return undefined;
      case 'Reply':
        // A reply is meant for the Simulation. It uses this exchange only so that it arrives after the batches sent
        // before it.
        return undefined;
      default:
        throw new Error(`a ${name} does not belong on this exchange`);
    }
  }

  #measureLag(batch: ObservationBatch, nowMs: number): ObservationBatch {
    if (batch.sentAtMs !== null && Number.isFinite(batch.sentAtMs))
      this.#metrics.lag.observe(Math.max(0, nowMs - batch.sentAtMs) / 1000);
    return batch;
  }

  #mutate(message: Mutation | MutationBatch, nowMs: number): number {
    return this.#metrics.mutations(() => {
      const metamodel = this.#systems.metamodels.named(message.metamodel, message.fingerprint);
      return this.#systems
        .modelOf(message, nowMs)
        .mutate(metamodel, 'mutations' in message ? message.mutations : [message], nowMs);
    });
  }

  /** Adds the version to the metamodel's name. By the time of a replay, a name alone could mean a newer version. */
  #withExactVersion<Message extends { value: Mutation | MutationBatch }>(message: Message): Message {
    const { label } = this.#systems.metamodels.named(message.value.metamodel);
    return label === message.value.metamodel
      ? message
      : { ...message, value: { ...message.value, metamodel: label } };
  }

  tell({ replyTo, correlationId }: Sender, answer: Answer): void {
    if (replyTo) this.#outbox.send({ ...outboundMessage('', replyTo, 'Answer', answer), correlationId });
  }

  /** Carries out the request and answers its sender. Returns false if it was refused. */
  #answer(sender: Sender, act: () => unknown): boolean {
    let answer;
    try {
      answer = { refusal: null, changed: Number(act() ?? 0) };
    } catch (error) {
      if (!sender.replyTo || !(error instanceof Refusal)) throw error;
      answer = { refusal: error.message, changed: 0 };
    }
    this.tell(sender, answer);
    return answer.refusal === null;
  }
}
