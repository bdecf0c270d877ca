import type { Incarnation } from '../../../ledger/fold/incarnation.js';
import { endOf, has, startOf } from '../../../ledger/fold/steps.js';
import type { Trail } from '../../../ledger/fold/trail.js';
import { hopName } from './hop-name.js';

export interface Worked {
  incarnation: Incarnation;
  component: string;
  /** For each delivery that it finished: since when that was due, how long it had it, and when it was done. */
  dueMs: number[];
  tookMs: number[];
  doneMs: number[];
}

export const median = (values: readonly number[]): number =>
  Float64Array.from(values).sort()[values.length >> 1] ?? 0;

/** How long messages waited for their consumers. */
export class Waits {
  /** By hop. */
  readonly transits = new Map<string, { queue: string; ms: number[] }>();
  readonly workers = new Map<string, Worked>();

  /** `hasStandby` says whether a queue keeps all its consumers but one waiting. */
  take(trail: Trail, hasStandby: (queue: string) => boolean): void {
    for (const delivery of trail.deliveries) {
      const { incarnation, component, queue, from } = delivery;
      // A message that comes back from a retry queue was meant to wait.
      const [publish] = has(delivery, 'deadLettered') ? [] : trail.causesOf(delivery);
      const [dueMs, cameMs] = [startOf(publish ?? delivery), startOf(delivery)];
      if (publish && !has(delivery, 'redelivered')) {
        const transit = this.transits.get(hopName(from, component)) ?? { queue, ms: [] };
        transit.ms.push(cameMs - dueMs);
        this.transits.set(hopName(from, component), transit);
      }
      const name = `${incarnation.id} ${component}`;
      const worker = this.workers.get(name) ?? { incarnation, component, dueMs: [], tookMs: [], doneMs: [] };
      if (delivery.settled ?? delivery.handler) {
        // Until it came, it may have been in the hands of another instance, or due to another.
        const wasAnothers = has(delivery, 'redelivered') || hasStandby(queue);
        worker.dueMs.push(wasAnothers ? cameMs : dueMs);
        worker.tookMs.push(endOf(delivery) - cameMs);
        worker.doneMs.push(endOf(delivery));
      }
      this.workers.set(name, worker);
    }
  }
}

/** The longest that it finished nothing though something was due, not counting the time before `sinceMs`. */
export function longestStallMs({ dueMs, doneMs }: Worked, sinceMs: number): number {
  const doneAt = (index = -1): number => doneMs[index] ?? 0;
  const latestFirst = Uint32Array.from(doneMs.keys()).sort((a, b) => doneAt(b) - doneAt(a));
  let [longestMs, oldestDueMs] = [0, Infinity];
  latestFirst.forEach((index, rank) => {
    oldestDueMs = Math.min(oldestDueMs, dueMs[index] ?? Infinity);
    longestMs = Math.max(
      longestMs,
      doneAt(index) - Math.max(sinceMs, oldestDueMs, doneAt(latestFirst[rank + 1])),
    );
  });
  return longestMs;
}
