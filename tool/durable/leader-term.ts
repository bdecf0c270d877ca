import type { ConfirmChannel } from 'amqplib';
import { nowMs } from '../../base/clock.js';
import { InputError, messageOf } from '../../base/errors.js';
import type { Systems } from '../model/systems.js';
import { checkpointOf, type StateRecord, passTime, replay } from './entries.js';
import { StateStream } from './state-stream.js';

export interface LeaderTermListener {
  /** It has the state, and is the active Tool. */
  began(): void;
  /** Nothing more can be stored on this AMQP channel. An InputError means that no other will do better. */
  failed(error: unknown): void;
}

/** One Tool's turn at the state, which lasts no longer than its AMQP channel. It stands by until it is first given a message. */
export class LeaderTerm {
  phase: 'standing by' | 'replaying' | 'active' | 'saving' | 'over' = 'standing by';
  /** It stays so if the replay is cut short, as the systems then hold only a part of the state. */
  isReplaying = false;
  readonly #systems: Systems;
  readonly #stream: StateStream<StateRecord>;
  readonly #listener: LeaderTermListener;
  /** No more than the prefetch. */
  readonly #waiting: (() => void)[] = [];
  #unconfirmed = 0;
  #movedAtMs = 0;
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

  /** Whether all that was noted so far has been stored. */
  get stored(): Promise<boolean> {
    return this.#latest;
  }

  /** For how long the broker has confirmed nothing that we are waiting for, as in a memory alarm. */
  get stalledMs(): number {
    return this.#unconfirmed > 0 ? nowMs() - this.#movedAtMs : 0;
  }

  /** The broker gives messages to one Tool at a time, so a message is the sign to take over. */
  whenActive(act: () => void): void {
    if (this.phase === 'active') return act();
    this.#waiting.push(act);
    if (this.phase === 'standing by') this.#takeOver().catch((error: unknown) => this.#fail(error));
  }

  /** It has the state, though it may be too busy saving it to change it. */
  get hasState(): boolean {
    return this.phase === 'active' || this.phase === 'saving';
  }

  /** For what has just been done to the systems. Resolves to whether it was stored. */
  note(entry: StateRecord): Promise<boolean> {
    if (!this.hasState) return Promise.resolve(false);
    if (this.#unconfirmed++ === 0) this.#movedAtMs = nowMs();
    const appended = this.#stream.append(entry).then(() => {
      this.#unconfirmed--;
      this.#movedAtMs = nowMs();
    });
    return (this.#latest = Promise.all([this.#latest, appended]).then(
      ([isStored]) => isStored && this.hasState,
      (error: unknown) => this.#fail(error),
    ));
  }

  /** Messages wait meanwhile. */
  saveIfDue(): void {
    if (this.phase !== 'active' || !this.#stream.isCheckpointDue) return;
    const startMs = nowMs();
    this.phase = 'saving';
    this.#stream
      .checkpoint(checkpointOf(this.#systems, startMs))
      .then(() => this.#resume(nowMs() - startMs))
      .catch((error: unknown) => this.#fail(error));
  }

  async #takeOver(): Promise<void> {
    const isWanted = (): boolean => this.phase !== 'over';
    this.phase = 'replaying';
    this.isReplaying = true;
    const entries = await this.#stream.takeOver();
    await replay(this.#systems, entries, isWanted).catch((error: unknown) => {
      throw new InputError(`Cannot go on from the Tool's stored state: ${messageOf(error)}`);
    });
    if (!isWanted()) return;
    this.isReplaying = false;
    this.phase = 'active';
    void this.note({ kind: 'metamodels', atMs: nowMs(), kept: this.#systems.metamodels.kept });
    this.#listener.began();
    this.#resume(Infinity);
  }

  #resume(outageMs: number): void {
    if (this.phase === 'over') return;
    const forgive = { kind: 'forgive', atMs: nowMs(), outageMs } as const;
    this.phase = 'active';
    passTime(this.#systems, forgive);
    void this.note(forgive);
    for (const act of this.#waiting.splice(0)) act();
  }

  #fail(error: unknown): false {
    if (this.phase !== 'over') this.#listener.failed(error);
    this.phase = 'over';
    return false;
  }
}
