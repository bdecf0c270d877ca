import type { OutboundMessage } from '../../../rabbitmq/client/outbox.js';
import type { StateFolder } from '../../durable/state-folder.js';
import { Detector, type DetectorListener, type DetectorState } from '../detector.js';
import { maxAheadMs } from '../input.js';
import type { RuleSet } from '../rule-set.js';

export type Line = [input: string, text: string, isQueued: boolean];

/** All that a detector is told, so that telling it again gives the same situations. */
export type DetectorLogRecord =
  | { wallMs: number; lines: Line[] }
  | { wallMs: number; clock: 'tick' | 'forgive' }
  /** The broker has taken the acks of all but the last so many queued lines. */
  | { unacked: number };

export interface Saved {
  detector: DetectorState;
  unsent: OutboundMessage[];
  unacked: Line[];
}

export type Folder = Pick<StateFolder<Saved, DetectorLogRecord>, 'open' | 'append' | 'checkpoint' | 'bytes'>;

export interface DurableListener extends DetectorListener {
  malformed(input: string, text: string, reason: string): void;
  /** What had not been confirmed at the checkpoint, and what has not been now. */
  resend(messages: OutboundMessage[]): void;
  unsent(): OutboundMessage[];
}

/** A detector that writes down what it is told before it acts, and goes on from there after a SIGKILL. */
export class DurableDetector {
  detector: Detector;
  readonly #folder: Folder | undefined;
  readonly #listener: DurableListener;
  /** The queued lines whose ack may not have reached the broker, oldest first. */
  #unacked: Line[];
  /** Those of them that a broken connection will bring again. */
  #expected = new Map<string, number>();

  constructor(set: RuleSet, folder: Folder | undefined, listener: DurableListener) {
    const { state, entries = [] } = folder?.open() ?? {};
    this.#folder = folder;
    this.#listener = listener;
    this.#unacked = state?.unacked ?? [];
    listener.resend(state?.unsent ?? []);
    this.detector = new Detector(set, listener, state?.detector);
    for (const entry of entries) this.#act(entry);
    this.checkpoint();
  }

  get unacked(): number {
    return this.#unacked.length;
  }

  apply(entry: DetectorLogRecord): void {
    this.#folder?.append(entry);
    this.#act(entry);
  }

  /** The connection is new, so what was not acked comes again. */
  expectRepeats(): void {
    this.#expected = new Map();
    for (const [input, text] of this.#unacked)
      this.#expected.set(`${input} ${text}`, (this.#expected.get(`${input} ${text}`) ?? 0) + 1);
  }

  /** For a line that the broker marks as redelivered. */
  isRepeat(input: string, text: string): boolean {
    const left = this.#expected.get(`${input} ${text}`) ?? 0;
    if (left > 0) this.#expected.set(`${input} ${text}`, left - 1);
    return left > 0;
  }

  /** Rules that have not changed keep their state. */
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
    });
  }

  #act(entry: DetectorLogRecord): void {
    if ('unacked' in entry) this.#unacked = this.#unacked.slice(this.#unacked.length - entry.unacked);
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
