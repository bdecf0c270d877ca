import { nowMs } from '../base/clock.js';
import type { JournalWriter } from './journal.js';
import type { Split } from '../schemas/partition.js';
import { BatchSplitter } from './batch-splitter.js';
import { outboundMessage, type OutboundMessage, type Outbox } from '../rabbitmq/client/outbox.js';
import { BatchWriter } from '../schemas/batch-writer.js';
import { wireType } from '../schemas/codec.js';
import { countRow, noCounts } from './counts.js';
import type { Counts, Ending } from '../schemas/generated.js';
import type { BatchHeader, Observation } from '../schemas/observation.js';
import { exchanges, routingKey } from '../schemas/routing.js';

/** The fields of a batch's header that say which process it comes from. */
export type Identity = Omit<BatchHeader, 'first' | 'ending' | 'sentAtMs'>;

/**
 * A batch is sent once its observations and their keys together number this many. Even if every key is as long as
 * allowed, the batch then stays under the Tool's default limit on the size of a message.
 */
export const maxBatchWeight = 2000;
const maxBatchAgeMs = 100;

/**
 * Reports the observations of one process. It numbers them from 0, collects them for up to 100 ms, and hands each
 * batch to an Outbox. In a run, it first writes each observation to a journal file, which the run reads if the
 * process is killed. An observation that can't be delivered leaves a gap in the numbers, so the reader knows that
 * it is missing.
 *
 *     const batcher = new Batcher(identity, outbox, undefined, onError);
 *     batcher.add(observation({ kind: 'sent', subject: batcher.next, component: 'billing', keys: ['order-7'] }));
 *     batcher.flush('clean'); // The last batch says how the process ended.
 */
export class Batcher {
  /** The number that the next observation will get. */
  next = 0;
  /** The number of observations that were dropped or skipped. */
  shed = 0;
  readonly #identity: Identity;
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #onError: (error: unknown) => void;
  readonly #counts = new Map<string, Counts>();
  readonly #unconfirmed = new Set<number>();
  #journal: JournalWriter | undefined;
  #writer: BatchWriter | BatchSplitter = new BatchWriter();
  /** The number of the first observation that has not been sent. */
  #first = 0;
  #weight = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    identity: Identity,
    outbox: Pick<Outbox, 'send'>,
    journal: JournalWriter | undefined,
    onError: (error: unknown) => void,
  ) {
    this.#identity = identity;
    this.#outbox = outbox;
    this.#journal = journal;
    this.#onError = onError;
    this.#writeAhead();
  }

  /** From now on, each followed partition gets its own part of every batch. */
  splitInto(split: Split): void {
    this.flush();
    this.#writer = split.partitions === 1 ? new BatchWriter() : new BatchSplitter(split);
  }

  countsOf(component: string): Counts {
    let counts = this.#counts.get(component);
    if (!counts) this.#counts.set(component, (counts = noCounts()));
    return counts;
  }

  /** Records an observation as it is now. The caller may change it afterwards. */
  add(row: Observation): void {
    this.#writeAhead(row);
    countRow(this.countsOf(row.component), row);
    this.next++;
    this.#writer.add(row);
    this.#weight += 1 + row.keys.length;
    if (this.#weight >= maxBatchWeight) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), maxBatchAgeMs).unref();
  }

  /**
   * Leaves a gap in the numbers for something that the adapter failed to observe. The ledger then knows that an
   * observation is missing, and does not conclude that the step never happened.
   */
  skip(): void {
    this.flush();
    this.#first = ++this.next;
    this.shed++;
    this.#writeAhead();
  }

  /**
   * Sends the observations that have been collected. With an `ending`, the batch also says that it is the last one.
   */
  flush(ending: Ending | null = null): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const first = this.#first;
    const count = this.next - first;
    if (count === 0 && !ending) return;
    this.#first = this.next;
    this.#weight = 0;
    try {
      const messages = this.#takeMessages({ ...this.#identity, first, ending, sentAtMs: nowMs() });
      let [left, shed] = [messages.length, 0];
      const onDone = (confirmed: boolean): void => {
        if (!confirmed) shed = count;
        if (--left === 0) this.#done(first, shed);
      };
      this.#unconfirmed.add(first);
      for (const item of messages) this.#outbox.send({ ...item, onDone });
    } catch (error) {
      this.shed += count;
      this.#onError(error);
    }
  }

  #takeMessages(header: BatchHeader): OutboundMessage[] {
    if (this.#writer instanceof BatchWriter)
      return [
        {
          exchange: exchanges.mutations,
          routingKey: routingKey(header, 'observations'),
          type: wireType('ObservationBatch'),
          body: this.#writer.take(header),
        },
      ];
    return this.#writer
      .take(header)
      .map((part) =>
        outboundMessage(
          exchanges.partitions,
          routingKey(header, String(part.partition)),
          part.followed < part.partitions ? 'SampledPart' : 'ObservationPart',
          part,
        ),
      );
  }

  #done(first: number, shed: number): void {
    this.shed += shed;
    this.#unconfirmed.delete(first);
    const [oldest = this.#first] = this.#unconfirmed;
    this.#useJournal((journal) => journal.release(oldest));
  }

  #writeAhead(row?: Observation): void {
    if (this.#journal) this.#useJournal((journal) => journal.append(row ? [this.next, row] : [this.next]));
  }

  #useJournal(use: (journal: JournalWriter) => void): void {
    const journal = this.#journal;
    try {
      if (journal) use(journal);
    } catch (error) {
      this.#journal = undefined;
      this.#onError(error);
      journal?.discard();
    }
  }
}
