import { nowMs } from '../../base/clock.js';
import type { JournalWriter } from './journal.js';
import { splitBatch } from '../../schemas/partition.js';
import { outboundMessage, type OutboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import { packBatch } from '../../schemas/batch.js';
import { countRow, noCounts } from '../constraints/counts.js';
import type { Counts, Ending } from '../../schemas/generated.js';
import type { BatchHeader, Observation } from '../../schemas/observation.js';
import { exchanges, routingKey } from '../../schemas/routing.js';

export type Identity = Omit<BatchHeader, 'first' | 'ending' | 'sentAtMs'>;

/** Rows and keys together. With keys of the greatest length, a batch stays under the Tool's default limit. */
export const maxBatchWeight = 2000;
const maxBatchAgeMs = 100;

/** Numbers observations and sends them in batches. What it can't keep leaves a gap in the numbers. */
export class Batcher {
  /** The number that the next observation will get. */
  next = 0;
  shed = 0;
  /** With more than one, each batch is sent as that many parts. */
  partitions = 1;
  readonly #identity: Identity;
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #onError: (error: unknown) => void;
  readonly #counts = new Map<string, Counts>();
  readonly #unconfirmed = new Set<number>();
  #journal: JournalWriter | undefined;
  #rows: Observation[] = [];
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

  countsOf(component: string): Counts {
    let counts = this.#counts.get(component);
    if (!counts) this.#counts.set(component, (counts = noCounts()));
    return counts;
  }

  add(row: Observation): void {
    this.#writeAhead(row);
    countRow(this.countsOf(row.component), row);
    this.next++;
    this.#rows.push(row);
    this.#weight += 1 + row.keys.length;
    if (this.#weight >= maxBatchWeight) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), maxBatchAgeMs).unref();
  }

  /** Something happened that was not observed. The gap keeps the ledger from taking silence for proof. */
  skip(): void {
    this.flush();
    this.next++;
    this.shed++;
    this.#writeAhead();
  }

  flush(ending: Ending | null = null): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const rows = this.#rows;
    if (rows.length === 0 && !ending) return;
    this.#rows = [];
    this.#weight = 0;
    const first = this.next - rows.length;
    try {
      const messages = this.#messagesOf({ ...this.#identity, first, ending, sentAtMs: nowMs() }, rows);
      let [left, shed] = [messages.length, 0];
      const count = rows.length;
      const onDone = (confirmed: boolean): void => {
        if (!confirmed) shed = count;
        if (--left === 0) this.#done(first, shed);
      };
      this.#unconfirmed.add(first);
      for (const item of messages) this.#outbox.send({ ...item, onDone });
    } catch (error) {
      this.shed += rows.length;
      this.#onError(error);
    }
  }

  #messagesOf(header: BatchHeader, rows: readonly Observation[]): OutboundMessage[] {
    if (this.partitions === 1)
      return [
        outboundMessage(
          exchanges.mutations,
          routingKey(header, 'observations'),
          'ObservationBatch',
          packBatch(header, rows),
        ),
      ];
    return splitBatch(header, rows, this.partitions).map((part) =>
      outboundMessage(
        exchanges.partitions,
        routingKey(header, String(part.partition)),
        'ObservationPart',
        part,
      ),
    );
  }

  #done(first: number, shed: number): void {
    this.shed += shed;
    this.#unconfirmed.delete(first);
    const [oldest = this.next - this.#rows.length] = this.#unconfirmed;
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
