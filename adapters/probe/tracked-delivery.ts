import { nowMs } from '../../base/clock.js';
import type { ObservationKind } from '../../schemas/generated.js';
import { Flag, followUp, type Observation } from '../../schemas/observation.js';
import type { Batcher } from '../../reporting/batcher.js';
import { Work, type WorkEnd } from './work.js';

export type Settlement = Extract<ObservationKind, 'acked' | 'requeued' | 'rejected' | 'abandoned'>;

/**
 * One delivery that the program has been given. It is closed once it has been settled (by an ack, for example) and its
 * handler's work has ended, which can happen in either order.
 */
export class TrackedDelivery {
  readonly row: Observation;
  readonly #batcher: Batcher;
  #work: Work | undefined;
  #isSettled: boolean;
  #hasWorkEnded = false;

  constructor(row: Observation, batcher: Batcher) {
    this.row = row;
    this.#batcher = batcher;
    this.#isSettled = (row.flags & Flag.autoAck) !== 0;
  }

  startWork(): Work {
    return (this.#work = new Work((end) => this.workEnded(end)));
  }

  settle(kind: Settlement, fault = ''): void {
    this.#isSettled = true;
    const flags = this.#hasWorkEnded ? Flag.closed : 0;
    this.#batcher.add(followUp(this.row, kind, nowMs(), flags, fault));
    if (kind === 'acked') this.#work?.acked();
  }

  workEnded({ threw, waited, timeMs }: WorkEnd): void {
    this.#hasWorkEnded = true;
    const flags = (waited ? Flag.waited : 0) | (this.#isSettled ? Flag.closed : 0);
    this.#batcher.add(
      followUp(this.row, threw ? 'threw' : 'finished', Math.max(timeMs, this.row.timeMs), flags),
    );
  }
}
