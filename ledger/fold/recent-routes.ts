import type { Observation } from '../../schemas/observation.js';

/**
 * The routes that the messages of one batch have taken so far. Most observations differ from an earlier one only in their
 * message, and so tell nothing new of the topology. Comparing is cheaper than learning it again, or than sending
 * it. Only the latest routes are kept, so an old route may seem new, but a new one never seems known.
 */
export class RecentRoutes {
  readonly #rows: Observation[] = [];
  readonly #maxRoutes: number;
  #added = 0;

  constructor(maxRoutes: number) {
    this.#maxRoutes = maxRoutes;
  }

  has(row: Observation): boolean {
    for (const known of this.#rows) {
      if (
        known.kind === row.kind &&
        known.flags === row.flags &&
        known.routingKey === row.routingKey &&
        known.originIncarnation === row.originIncarnation &&
        known.queue === row.queue &&
        known.exchange === row.exchange &&
        known.component === row.component &&
        known.peer === row.peer &&
        known.detail === row.detail
      )
        return true;
    }
    return false;
  }

  /** The row must not change afterwards. */
  add(row: Observation): void {
    this.#rows[this.#added++ % this.#maxRoutes] = row;
  }
}
