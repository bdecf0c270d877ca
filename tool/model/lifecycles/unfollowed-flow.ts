import type { Flow } from '../../../ledger/fold/flow.js';
import { SiblingFinder } from '../../../reporting/sibling-finder.js';
import { Flag, type Observation } from '../../../schemas/observation.js';

/**
 * Teaches the flow from all the publishes and deliveries that a sampling Tool gets, whichever keys they have. The ledger
 * learns only from the lifecycles that it keeps, and no other partition tells it the rest.
 *
 * For example, a component collects events, and sends them all while it handles the last. The probe gives those messages
 * the key of that last event. If only that key's lifecycle showed this, the followed events would look lost.
 */
export class UnfollowedFlow {
  readonly #flow: Flow;
  /** An adapter that sends every key does not mark the siblings. */
  readonly #siblings = new SiblingFinder();

  constructor(flow: Flow) {
    this.#flow = flow;
  }

  take(rows: readonly Observation[], incarnation: string): void {
    for (const row of rows) {
      if (row.keys.length === 0) continue;
      if (row.kind === 'received') this.#flow.learnFromSampledDelivery(row);
      if (row.kind !== 'sent') continue;
      const hasSibling = (row.flags & Flag.sibling) !== 0 || this.#siblings.take(row, incarnation);
      this.#flow.learnFromPublish(row.component, row, hasSibling);
    }
  }
}
