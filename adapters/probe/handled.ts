import { nowMs } from '../../base/clock.js';
import type { ObservationKind } from '../../schemas/generated.js';
import { Flag, followUp, type Observation } from '../../schemas/observation.js';
import type { Batcher } from '../../reporting/batcher.js';
import { Work, type WorkEnd } from './work.js';

export type Settlement = Extract<ObservationKind, 'acked' | 'requeued' | 'rejected' | 'abandoned'>;

/** One delivery in a program's hands. It is closed when it is both settled and worked off, in either order. */
export class Handled {
  readonly row: Observation;
  readonly #batcher: Batcher;
  #work: Work | undefined;
  #isSettled: boolean;
  #isWorkedOff = false;

  constructor(row: Observation, batcher: Batcher) {
    this.row = row;
    this.#batcher = batcher;
    this.#isSettled = (row.flags & Flag.autoAck) !== 0;
  }

  startWork(): Work {
    return (this.#work = new Work((end) => this.workedOff(end)));
  }

  settle(kind: Settlement, fault = ''): void {
    this.#isSettled = true;
    const flags = this.#isWorkedOff ? Flag.closed : 0;
    this.#batcher.add(followUp(this.row, kind, nowMs(), flags, fault));
    if (kind === 'acked') this.#work?.acked();
  }

  workedOff({ threw, waited, timeMs }: WorkEnd): void {
    this.#isWorkedOff = true;
    const flags = (waited ? Flag.waited : 0) | (this.#isSettled ? Flag.closed : 0);
    this.#batcher.add(
      followUp(this.row, threw ? 'threw' : 'finished', Math.max(timeMs, this.row.timeMs), flags),
    );
  }
}
