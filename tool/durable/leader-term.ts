import type { ConfirmChannel } from 'amqplib';
import { nowMs } from '../../base/clock.js';
import { InputError, messageOf } from '../../base/errors.js';
import type { Decoded } from '../../schemas/codec.js';
import type { Systems } from '../model/systems.js';
import { Backlog } from './backlog.js';
import { checkpointOf, type StateRecord, passTime, replay } from './records.js';
import { StateStream } from './state-stream.js';

const maxReplayMs = 3000;

export interface LeaderTermListener {
  /** Applies a stored message to the systems again, without answering its sender. */
  replayMessage(message: Decoded, atMs: number): void;
  /** The broker has turned to this Tool, which now begins to read the state. */
  takingOver(): void;
  /** The state has been replayed, and this is now the active Tool. */
  began(): void;
  /** Nothing more can be stored on this AMQP channel. An InputError means that a new AMQP channel would fail too. */
  failed(error: unknown): void;
}

/**
 * One Tool's term as the active one, which lasts no longer than its AMQP channel. Several Tools may consume the same
 * queue, and the broker gives messages to only one. So a Tool stands by until it gets a message. It then replays the
 * stored state, and from there on stores each change before the message that caused it is acked.
 */
export class LeaderTerm {
  phase: 'standing by' | 'replaying' | 'active' | 'saving' | 'over' = 'standing by';
  /** This stays true if the replay is cut short, because the systems then hold only a part of the state. */
  isReplaying = false;
  readonly #systems: Systems;
  readonly #stream: StateStream<StateRecord>;
  readonly #listener: LeaderTermListener;
  /** The messages wait here during a replay or a checkpoint. */
  readonly #backlog = new Backlog(() => this.phase === 'active');
  #unconfirmed = 0;
  #progressAtMs = 0;
  /** The time that ticks have taken since the last checkpoint, and the time that it took. */
  #workMs = 0;
  #checkpointMs = 0;
  #latest: Promise<boolean> = Promise.resolve(true);

  constructor(channel: ConfirmChannel, stream: string, systems: Systems, listener: LeaderTermListener) {
    this.#systems = systems;
    this.#stream = new StateStream(channel, stream);
    this.#listener = listener;
    channel.on('close', () => (this.phase = 'over'));
    channel.on('return', ({ properties }: { properties: { headers?: { epoch?: number } } }) => {
      if (properties.headers?.epoch !== undefined)
        this.#fail(new Error('the stream with the state was deleted'));
    });
    systems.clear();
  }

  /** Stores every record so far without delay, and resolves to whether the broker has confirmed them. */
  flush(): Promise<boolean> {
    this.#stream.flush();
    return this.#latest;
  }

  /** How long we have been waiting for a confirm without getting any, as happens during a memory alarm. */
  get stalledMs(): number {
    return this.#unconfirmed > 0 ? nowMs() - this.#progressAtMs : 0;
  }

  /** The broker gives messages to one Tool at a time, so a message is the sign to take over. */
  whenActive(act: () => void): void {
    this.#backlog.add(act);
    if (this.phase === 'standing by') this.#takeOver().catch((error: unknown) => this.#fail(error));
  }

  /** Whether the systems hold the whole state. While a checkpoint is being saved they can be read, but not changed. */
  get hasState(): boolean {
    return this.phase === 'active' || this.phase === 'saving';
  }

  /** Appends a record of what has just been done to the systems. Resolves to whether it was stored. */
  store(record: StateRecord): Promise<boolean> {
    if (!this.hasState) return Promise.resolve(false);
    if (this.#unconfirmed++ === 0) this.#progressAtMs = nowMs();
    const appended = this.#stream.append(record).then(() => {
      this.#unconfirmed--;
      this.#progressAtMs = nowMs();
    });
    return (this.#latest = Promise.all([this.#latest, appended]).then(
      ([isStored]) => isStored && this.hasState,
      (error: unknown) => this.#fail(error),
    ));
  }

  /** Notes how long a tick took. It takes few bytes to store, and as long again to replay. */
  noteWork(ms: number): void {
    this.#workMs += ms;
  }

  /** Writes a checkpoint if one is due. Incoming messages wait until it is written. */
  saveIfDue(): void {
    const isSlowToReplay = this.#workMs > Math.max(maxReplayMs, 10 * this.#checkpointMs);
    if (this.phase !== 'active' || !(this.#stream.isCheckpointDue || isSlowToReplay)) return;
    const startMs = nowMs();
    this.#workMs = 0;
    this.phase = 'saving';
    this.#stream
      .checkpoint(checkpointOf(this.#systems, startMs))
      .then(() => this.#resume((this.#checkpointMs = nowMs() - startMs)))
      .catch((error: unknown) => this.#fail(error));
  }

  async #takeOver(): Promise<void> {
    const isWanted = (): boolean => this.phase !== 'over';
    this.phase = 'replaying';
    this.isReplaying = true;
    this.#listener.takingOver();
    const records = await this.#stream.takeOver();
    const applyMessage = (message: Decoded, atMs: number): void =>
      this.#listener.replayMessage(message, atMs);
    await replay(this.#systems, records, applyMessage, isWanted).catch((error: unknown) => {
      throw new InputError(`Cannot go on from the Tool's stored state: ${messageOf(error)}`);
    });
    if (!isWanted()) return;
    this.isReplaying = false;
    this.phase = 'active';
    void this.store({ kind: 'metamodels', atMs: nowMs(), ...this.#systems.metamodels.saved });
    this.#listener.began();
    this.#resume(Infinity);
  }

  #resume(outageMs: number): void {
    if (this.phase === 'over') return;
    const outage = { kind: 'forgive', atMs: nowMs(), outageMs } as const;
    this.phase = 'active';
    passTime(this.#systems, outage);
    void this.store(outage);
    this.#backlog.resume();
  }

  #fail(error: unknown): false {
    if (this.phase !== 'over') this.#listener.failed(error);
    this.phase = 'over';
    return false;
  }
}
