import type { Observation } from '../../schemas/observation.js';

const maxRoutes = 16;

/**
 * The routes that the messages of one batch have taken so far. Most observations differ from an earlier one only in their
 * message, and so tell nothing new of the topology. Comparing is cheaper than learning it again.
 */
export class RecentRoutes {
  readonly #rows: Observation[] = [];
  #added = 0;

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
        row.detail === ''
      )
        return true;
    }
    return false;
  }

  /** A publish with an envelope is left out, since it may be delayed, and its time then matters. */
  add(row: Observation): void {
    if (row.detail === '') this.#rows[this.#added++ % maxRoutes] = row;
  }
}
