import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { until, withTimeout } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { formatProblem } from '../../schemas/stored-format.js';

const format = 1;
const partBytes = 2 ** 20;
/** A checkpoint is due after this many entries, or once they exceed both this size and that of the last checkpoint. */
const due = { entries: 20_000, bytes: 8 * 2 ** 20 };
/**
 * Entries wait to be appended together, for this long or until there are this many. The broker then writes to its disk
 * and confirms once for all of them.
 */
const linger = { ms: 50, entries: 32 };
/** The next pieces of a checkpoint are prepared while the broker writes these to its disk. */
const maxUnconfirmedPieces = 8;
/** How long to wait for the stream. While it elects a leader, a request may never be answered. */
const silenceMs = 5000;
/**
 * The broker's count of a stream's messages is seconds old. So when it says zero, we still wait this long for a
 * message.
 */
const emptyAfterMs = 500;

interface Headers {
  format: unknown;
  /** The offset of the claim that this message's writer appended when it took over. */
  epoch: number;
  /** The newest whole checkpoint starts at this offset, or soon after. */
  since: number;
  crc: number;
  /** A large entry is split over several messages. This says how many more of them follow. */
  more?: number;
  /** A checkpoint is a `begin`, its pieces, and an `end`. */
  mark?: 'begin' | 'piece' | 'end';
  claim?: string;
  'x-stream-offset': number;
}

interface Lingering {
  entries: Buffer[];
  timer: NodeJS.Timeout;
  confirmed: Promise<unknown>;
  settle: (appended: Promise<unknown>) => void;
}

const headersOf = ({ properties }: ConsumeMessage): Headers => properties.headers as Headers;

const unusable = (stream: string, why: string, hint = 'Delete that queue to start afresh.'): InputError =>
  new InputError(`Cannot go on from the Tool's state in the stream ${stream}: ${why}. ${hint}`);

const bytesIn = (all: readonly Buffer[]): number => all.reduce((sum, { length }) => sum + length, 0);

function* deserializeAll<Entry>(all: readonly Buffer[]): Generator<Entry> {
  for (const bytes of all) yield deserialize(bytes) as Entry;
}

export async function declareStateStream(
  channel: ConfirmChannel,
  name: string,
  maxBytes: number,
): Promise<void> {
  const limits = {
    'x-max-length-bytes': maxBytes,
    'x-stream-max-segment-size-bytes': Math.ceil(maxBytes / 32),
  };
  await channel.assertQueue(name, { arguments: { 'x-queue-type': 'stream', ...limits } });
}

/**
 * Stores checkpoints, and the entries between them, in a RabbitMQ stream. A Tool that takes over first appends a claim.
 * The previous Tool may not have noticed yet, so a reader ignores whatever that one appended after the claim.
 */
export class StateStream<Entry> {
  readonly #channel: ConfirmChannel;
  readonly #name: string;
  #epoch = 0;
  #since = 0;
  /** The offset of what we append next, unless an earlier writer is still appending. */
  #next = 0;
  #pending = { entries: 0, bytes: 0 };
  #checkpointBytes = 0;
  #isClosed = false;
  #lingering: Lingering | undefined;

  constructor(channel: ConfirmChannel, name: string) {
    this.#name = name;
    this.#channel = channel;
    channel.on('close', () => (this.#isClosed = true));
  }

  get isCheckpointDue(): boolean {
    return (
      this.#pending.entries > due.entries || this.#pending.bytes > Math.max(due.bytes, this.#checkpointBytes)
    );
  }

  /**
   * Claims the stream, and returns the pieces of the last checkpoint followed by the entries since. An InputError means
   * that trying again will not help.
   */
  async takeOver(): Promise<Iterable<Entry>> {
    const claim = randomUUID();
    await this.#read(
      'last',
      claim,
      (headers) => (this.#since = Math.max(this.#since, headers.since)),
      () => this.#publish(Buffer.alloc(0), { claim }),
    );
    let isWhole: boolean | undefined;
    let [entries, parts] = [[] as Buffer[], [] as Buffer[]];
    /** The pieces of a checkpoint whose end has not been read yet. Its writer may have died before finishing it. */
    let draft: Buffer[] | undefined;
    await this.#read(this.#since, claim, ({ 'x-stream-offset': offset, mark, more, ...headers }, content) => {
      isWhole ??= offset === 0;
      if (headers.claim !== undefined) [this.#epoch, draft, parts] = [offset, undefined, []];
      if (headers.claim !== undefined || headers.epoch < this.#epoch) return;
      if (crc32(content) !== headers.crc) throw unusable(this.#name, 'an entry is damaged');
      if (mark === 'begin') draft = [];
      if (mark === 'end' && draft) {
        [entries, draft, isWhole] = [draft, undefined, true];
        this.#checkpointBytes = bytesIn(entries);
        this.#pending = { entries: 0, bytes: 0 };
      }
      if (more === undefined) return;
      parts.push(content);
      if (more > 0) return;
      const whole = Buffer.concat(parts.splice(0));
      draft?.push(whole);
      if (!mark) entries.push(this.#countAsPending(whole));
    });
    if (!isWhole) throw unusable(this.#name, 'its checkpoint has been cut off, as stateBytes is too small');
    this.#next = this.#epoch + 1;
    return deserializeAll<Entry>(entries);
  }

  /** Resolves when the broker has confirmed the entry. After a rejection, no later entry counts as stored. */
  append(entry: Entry): Promise<unknown> {
    const { entries, confirmed } = (this.#lingering ??= this.#beginToLinger());
    if (entries.push(this.#countAsPending(serialize(entry))) >= linger.entries) this.flush();
    return confirmed;
  }

  /** Appends the entries that are waiting for others. */
  flush(): void {
    if (!this.#lingering) return;
    const { entries, timer, settle } = this.#lingering;
    this.#lingering = undefined;
    clearTimeout(timer);
    settle(this.#publishInParts(entries, {}));
  }

  /** Appends a checkpoint. Its pieces must include the effect of every entry so far. */
  async checkpoint(pieces: Iterable<Entry>): Promise<void> {
    this.flush();
    const start = this.#next;
    this.#pending = { entries: 0, bytes: 0 };
    this.#checkpointBytes = 0;
    await this.#publish(Buffer.alloc(0), { mark: 'begin' });
    const unconfirmed: Promise<unknown>[] = [];
    for (const piece of pieces) {
      const bytes = serialize(piece);
      this.#checkpointBytes += bytes.length;
      const confirmed = this.#publishInParts([bytes], { mark: 'piece' });
      // A rejection is thrown below, when it is this piece's turn.
      confirmed.catch(() => {});
      if (unconfirmed.push(confirmed) > maxUnconfirmedPieces) await unconfirmed.shift();
      await nextTurn();
    }
    await Promise.all(unconfirmed);
    await this.#publish(Buffer.alloc(0), { mark: 'end' });
    this.#since = start;
  }

  #beginToLinger(): Lingering {
    let settle: Lingering['settle'] = () => {};
    const confirmed = new Promise((resolve) => (settle = resolve));
    return { entries: [], timer: setTimeout(() => this.flush(), linger.ms), confirmed, settle };
  }

  #countAsPending(entry: Buffer): Buffer {
    this.#pending.entries++;
    this.#pending.bytes += entry.length;
    return entry;
  }

  #publishInParts(entries: readonly Buffer[], own: Partial<Headers>): Promise<unknown> {
    const confirms: Promise<void>[] = [];
    for (const bytes of entries)
      for (let from = 0, more = Math.ceil(bytes.length / partBytes); more-- > 0; from += partBytes)
        confirms.push(this.#send(bytes.subarray(from, from + partBytes), { ...own, more }));
    return withTimeout(Promise.all(confirms), 4 * silenceMs, 'Storing the state');
  }

  #publish(content: Buffer, own: Partial<Headers>): Promise<void> {
    return withTimeout(this.#send(content, own), own.claim ? silenceMs : 4 * silenceMs, 'Storing the state');
  }

  #send(content: Buffer, own: Partial<Headers>): Promise<void> {
    const headers = { format, epoch: this.#epoch, since: this.#since, crc: crc32(content), ...own };
    this.#next++;
    return new Promise<void>((resolve, reject) => {
      this.#channel.sendToQueue(
        this.#name,
        content,
        { headers, persistent: true, mandatory: true },
        (error: Error | null) => (error ? reject(error) : resolve()),
      );
    });
  }

  /**
   * Reads the stream from `from` up to our own claim. If `append` is given, it is called to write that claim, but only
   * after the end of the stream was seen to be in our format. A newer release's stream is thus left untouched.
   */
  async #read(
    from: number | 'last',
    claim: string,
    take: (headers: Headers, content: Buffer) => void,
    append?: () => Promise<void>,
  ): Promise<void> {
    const channel = this.#channel;
    const progress = { count: 0, isDone: false, error: undefined as Error | undefined };
    const onMessage = (message: ConsumeMessage | null): void => {
      if (!message || progress.isDone || progress.error) return;
      try {
        const headers = headersOf(message);
        const problem = formatProblem(headers.format, format);
        if (problem) throw unusable(this.#name, problem, 'Start the release that wrote it.');
        progress.count++;
        take(headers, message.content);
        progress.isDone = headers.claim === claim;
        channel.ack(message);
      } catch (error) {
        progress.error = error as Error;
      }
    };
    const { consumerTag } = await withTimeout(
      channel.consume(this.#name, onMessage, { arguments: { 'x-stream-offset': from } }),
      silenceMs,
      'Reading the state',
    );
    if (append) {
      let seen = 0;
      const hasPaused = (): boolean => {
        const before = seen;
        seen = progress.count;
        return progress.error !== undefined || (seen > 0 && seen === before);
      };
      const { messageCount } = await withTimeout(
        channel.checkQueue(this.#name),
        silenceMs,
        'Reading the state',
      );
      await until(hasPaused, { timeoutMs: messageCount > 0 ? silenceMs : emptyAfterMs });
      if (progress.error) throw progress.error;
      await append();
    }
    while (!progress.isDone) {
      const { count } = progress;
      const hasMoved = await until(
        () => progress.isDone || progress.count > count || progress.error !== undefined || this.#isClosed,
        { timeoutMs: silenceMs, everyMs: 5 },
      );
      if (progress.error) throw progress.error;
      if (!hasMoved || this.#isClosed) throw new Error(`the stream ${this.#name} does not answer`);
    }
    await withTimeout(channel.cancel(consumerTag), silenceMs, 'Reading the state');
  }
}
