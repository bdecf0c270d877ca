import { lruMap } from '../base/lru.js';
import type { Observation } from '../schemas/observation.js';

const maxRemembered = 10_000;

/**
 * Notices when one delivery causes several publishes with the same routing key and the same event's key. The component
 * may then be sending events that it had kept, under the key of the one that it is handling. The ledger sees that in
 * the steps of a lifecycle, but under sampling most keys have none.
 *
 * The publishes may be in different batches, and may have others between them.
 */
export class SiblingFinder {
  readonly #publishes = lruMap<string, true>(maxRemembered);

  /** Remembers the observation, and returns whether it is a publish with an earlier sibling. */
  take({ kind, parents: [parent], routingKey, keys }: Observation, incarnation = ''): boolean {
    if (kind !== 'sent' || parent === undefined) return false;
    let hasSibling = false;
    for (const key of keys) {
      const name = `${incarnation}\0${parent}\0${routingKey}\0${key}`;
      if (this.#publishes.get(name)) hasSibling = true;
      else this.#publishes.set(name, true);
    }
    return hasSibling;
  }
}
