import { NumberList } from '../../../base/number-list.js';
import type { Incarnation } from '../../../ledger/fold/incarnation.js';
import { endOf, has, startOf } from '../../../ledger/fold/steps.js';
import type { Trail } from '../../../ledger/fold/trail.js';
import { hopName } from './hop-name.js';

export interface WorkTimes {
  incarnation: Incarnation;
  component: string;
  /**
   * These three have an entry for each delivery that the instance finished: since when the message was waiting for it,
   * how long it held the message, and when it was done.
   */
  dueMs: NumberList;
  tookMs: NumberList;
  doneMs: NumberList;
}

export const median = (values: ArrayLike<number>): number =>
  new Float64Array(values).sort()[values.length >> 1] ?? 0;

/** Collects how long messages waited for their consumers, and when each instance finished its deliveries. */
export class Waits {
  /** For each hop, the times from a publish to its first delivery. */
  readonly transits = new Map<string, { queue: string; ms: NumberList }>();
  readonly workers = new Map<string, WorkTimes>();

  /** `hasStandby` says whether a queue has a single active consumer, so that its other consumers are idle by design. */
  take(trail: Trail, hasStandby: (queue: string) => boolean): void {
    for (const delivery of trail.deliveries) {
      const { incarnation, component, queue, from } = delivery;
      // A dead-lettered message has been in a retry queue, where it was meant to wait, so its time since the publish is
      // not counted.
      const [publish] = has(delivery, 'deadLettered') ? [] : trail.causesOf(delivery);
      const [dueMs, cameMs] = [startOf(publish ?? delivery), startOf(delivery)];
      if (publish && !has(delivery, 'redelivered')) {
        const transit = this.transits.get(hopName(from, component)) ?? { queue, ms: new NumberList() };
        transit.ms.push(cameMs - dueMs);
        this.transits.set(hopName(from, component), transit);
      }
      const name = `${incarnation.id} ${component}`;
      const worker = this.workers.get(name) ?? {
        incarnation,
        component,
        dueMs: new NumberList(),
        tookMs: new NumberList(),
        doneMs: new NumberList(),
      };
      if (delivery.settled ?? delivery.handler) {
        // Until this delivery, the message may have been with another instance, so its earlier wait is not held against
        // this one.
        const wasAnothers = has(delivery, 'redelivered') || hasStandby(queue);
        worker.dueMs.push(wasAnothers ? cameMs : dueMs);
        worker.tookMs.push(endOf(delivery) - cameMs);
        worker.doneMs.push(endOf(delivery));
      }
      this.workers.set(name, worker);
    }
  }
}

/**
 * Gives the longest time in which an instance finished nothing although a message was waiting for it. Time before
 * `sinceMs` does not count.
 */
export function longestStallMs({ dueMs, doneMs }: WorkTimes, sinceMs: number): number {
  const doneAt = (index = -1): number => doneMs.get(index) ?? 0;
  const latestFirst = new Uint32Array(doneMs.length)
    .map((_, index) => index)
    .sort((a, b) => doneAt(b) - doneAt(a));
  let [longestMs, oldestDueMs] = [0, Infinity];
  latestFirst.forEach((index, rank) => {
    oldestDueMs = Math.min(oldestDueMs, dueMs.get(index) ?? Infinity);
    longestMs = Math.max(
      longestMs,
      doneAt(index) - Math.max(sinceMs, oldestDueMs, doneAt(latestFirst[rank + 1])),
    );
  });
  return longestMs;
}
