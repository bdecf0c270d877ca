import type { OutboundMessage } from '../../../rabbitmq/client/outbox.js';
import type { StateFolder } from '../../durable/state-folder.js';
import { Detector, type DetectorListener, type DetectorState } from '../detector.js';
import type { DetectedSituation } from '../event.js';
import { maxAheadMs } from '../input.js';
import type { RuleSet } from '../rule-set.js';
import type { CallQueue } from './calls/call-queue.js';

/** A line of an input. `isQueued` is true if it came from a RabbitMQ queue, and false if it came over TCP or UDP. */
export type Line = [input: string, text: string, isQueued: boolean];

/** One call to the detector, as its log stores it. Replaying the log gives the same situations again. */
export type DetectorLogRecord =
  | { wallMs: number; lines: Line[] }
  | { wallMs: number; clock: 'tick' | 'forgive' }
  /** The broker has received the acks of all queued lines except the last `unacked`, and those of the inputs `except`. */
  | { unacked: number; except?: string[] }
  /** The call that this rule's action made for a situation is over, and must not be made again. */
  | { rule: string; called: string };

export interface Saved {
  detector: DetectorState;
  unsent: OutboundMessage[];
  unacked: Line[];
  /** The situations whose action has yet to be called. Release 1 did not store this. */
  uncalled?: DetectedSituation[];
}

export type Folder = Pick<StateFolder<Saved, DetectorLogRecord>, 'open' | 'append' | 'checkpoint' | 'bytes'>;

export interface DurableListener extends DetectorListener {
  malformed(input: string, text: string, reason: string): void;
  /** Called at start-up with the messages that the broker had not confirmed at the last checkpoint. */
  resend(messages: OutboundMessage[]): void;
  /** The messages that the broker has not confirmed yet, for the next checkpoint. */
  unsent(): OutboundMessage[];
  /** The calls of the rules' actions, which are stored and replayed with the rest. */
  calls?: Pick<CallQueue, 'add' | 'forget' | 'pending'>;
}

/**
 * A detector that survives a SIGKILL. It appends each input to a log before processing it, and at start-up it
 * replays the log on top of the last checkpoint.
 */
export class DurableDetector {
  detector: Detector;
  readonly #folder: Folder | undefined;
  readonly #listener: DurableListener;
  /** The queued lines whose ack may not have reached the broker, oldest first. */
  #unacked: Line[];
  /** The unacked lines that the broker may redeliver on the new connection, each with how many times. */
  #expected = new Map<string, number>();
  /** The inputs on which such lines may still come. Their unacked lines must outlast a second crash too. */
  #redelivering = new Set<string>();

  constructor(set: RuleSet, folder: Folder | undefined, listener: DurableListener) {
    const { state, entries = [] } = folder?.open() ?? {};
    this.#folder = folder;
    this.#listener = listener;
    this.#unacked = state?.unacked ?? [];
    listener.resend(state?.unsent ?? []);
    for (const situation of state?.uncalled ?? []) listener.calls?.add(situation);
    this.detector = new Detector(set, listener, state?.detector);
    for (const entry of entries) this.#act(entry);
    this.checkpoint();
  }

  /** Whether there are lines that could be forgotten once the broker is known to have their acks. */
  get awaitsAcks(): boolean {
    return this.#unacked.some(([input]) => !this.#redelivering.has(input));
  }

  /** Notes which lines have been acked so far. Call the returned function once those acks have reached the broker. */
  markAcked(): () => void {
    const [count, except] = [this.#unacked.length, [...this.#redelivering]];
    return () => this.apply({ unacked: this.#unacked.length - count, except });
  }

  apply(entry: DetectorLogRecord): void {
    this.#folder?.append(entry);
    this.#act(entry);
  }

  /** Call this on each new connection, on which the broker will redeliver the lines whose ack it did not get. */
  expectRepeats(): void {
    this.#expected = new Map();
    this.#redelivering = new Set(this.#unacked.map(([input]) => input));
    for (const [input, text] of this.#unacked)
      this.#expected.set(`${input} ${text}`, (this.#expected.get(`${input} ${text}`) ?? 0) + 1);
  }

  /** Whether a delivered line was already processed. Each true answer uses up one expected repeat. */
  isRepeat(input: string, text: string, isRedelivered: boolean): boolean {
    // A queue keeps its order, so a first delivery shows that the redeliveries are over.
    if (!isRedelivered) {
      this.#redelivering.delete(input);
      return false;
    }
    const left = this.#expected.get(`${input} ${text}`) ?? 0;
    if (left > 0) this.#expected.set(`${input} ${text}`, left - 1);
    return left > 0;
  }

  /** Switches to a new rule set. Rules that have not changed keep their state. */
  reload(set: RuleSet): void {
    const { state, counts } = this.detector;
    this.detector = new Detector(set, this.#listener, state);
    Object.assign(this.detector.counts, counts);
    this.checkpoint();
  }

  checkpoint(): void {
    this.#folder?.checkpoint({
      detector: this.detector.state,
      unsent: this.#listener.unsent(),
      unacked: this.#unacked,
      uncalled: this.#listener.calls?.pending,
    });
  }

  #act(entry: DetectorLogRecord): void {
    if ('unacked' in entry) {
      const acked = this.#unacked.length - entry.unacked;
      this.#unacked = this.#unacked.filter(
        ([input], index) => index >= acked || entry.except?.includes(input),
      );
    } else if ('called' in entry) this.#listener.calls?.forget(entry.rule, entry.called);
    else if ('clock' in entry) this.detector[entry.clock](entry.wallMs);
    else {
      for (const line of entry.lines) {
        const [input, text, isQueued] = line;
        const reason = this.detector.take(input, text, entry.wallMs, entry.wallMs + maxAheadMs);
        if (reason !== undefined) this.#listener.malformed(input, text, reason);
        if (isQueued) this.#unacked.push(line);
      }
    }
  }
}
