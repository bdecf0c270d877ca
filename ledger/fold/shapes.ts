import { lruMap } from '../../base/lru.js';
import type { Kind, Observation } from '../../schemas/observation.js';
import type { Incarnation } from './incarnation.js';

/** The fields that many steps have in common, which are kept only once. Those from `queue` on apply to deliveries. */
export interface Shape {
  isPublish: boolean;
  incarnation: Incarnation;
  component: string;
  exchange: string;
  routingKey: string;
  group: string;
  /** Only a publish has one. It is missing from state that release 1 stored. */
  envelope?: string;
  queue: string;
  from: string;
  originIncarnation: string;
  matches: number;
  undecided: number;
}

export const isOfPublish = (kind: Kind): boolean =>
  kind === 'sent' || kind === 'confirmed' || kind === 'refused' || kind === 'returned';

/** A routing key or a group may contain an id, which gives each step its own shape. So the cache must be bounded. */
const maxRoutingKeys = 1000;
const maxPerRoutingKey = 32;

/** A cache of recent shapes, so that steps which have the same shape share one object. */
export class Shapes {
  readonly #recent = lruMap<string, Shape[]>(maxRoutingKeys);

  of(row: Observation, incarnation: Incarnation): Shape {
    const {
      kind,
      component,
      exchange,
      routingKey,
      group,
      queue,
      peer: from,
      originIncarnation,
      matches,
      undecided,
    } = row;
    const isPublish = isOfPublish(kind);
    const envelope = isPublish ? row.detail : '';
    let recent = this.#recent.get(routingKey);
    if (!recent) this.#recent.set(routingKey, (recent = []));
    for (const known of recent) {
      if (
        known.incarnation === incarnation &&
        known.isPublish === isPublish &&
        known.originIncarnation === originIncarnation &&
        known.component === component &&
        known.exchange === exchange &&
        known.group === group &&
        known.envelope === envelope &&
        known.queue === queue &&
        known.from === from &&
        known.matches === matches &&
        known.undecided === undecided
      )
        return known;
    }
    const shape = {
      isPublish,
      incarnation,
      component,
      exchange,
      routingKey,
      group,
      envelope,
      queue,
      from,
      originIncarnation,
      matches,
      undecided,
    };
    if (recent.unshift(shape) > maxPerRoutingKey) recent.pop();
    return shape;
  }
}
