import type { Judgement } from '../../../ledger/judge/judge.js';
import { doubts } from '../../../ledger/outcome.js';
import { noQueue, type Norms } from '../../../ledger/parts/norms.js';

/**
 * A component may send some of its events to a queue that nobody reads. That could be an error queue, so those events
 * are `unknown`. This finds the queue's name, for the remedy that suggests listing it under `lifecycle.parked`.
 */
export class SideQueues {
  /** For each such component, the first queue that was found. */
  readonly byComponent = new Map<string, string>();

  take({ outcome, trail }: Judgement, norms: Norms): void {
    if (outcome.class !== 'unknown' || outcome.loss.cause !== doubts.unread) return;
    const { from } = outcome.loss;
    if (this.byComponent.has(from)) return;
    const queue = trail.publishes
      .filter(({ component }) => component === from)
      .flatMap((publish) => norms.sideQueueOf(publish, trail) ?? [])
      .find((name) => name !== noQueue);
    if (queue !== undefined) this.byComponent.set(from, queue);
  }
}
