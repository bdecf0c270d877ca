import { addTo, type Containers } from '../../base/sets.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import type { Shape } from './shapes.js';
import type { StepStore } from './step-store.js';

/** How events move between components, learnt from all lifecycles together. */
export class Flow {
  readonly next = new Map<string, Set<string>>();
  /** Where each component publishes. */
  readonly exchanges = new Map<string, Set<string>>();
  readonly senders = new Set<string>();
  /** Components that have sent a message which belongs to no lifecycle. */
  readonly keylessSenders = new Set<string>();
  /** Components that take messages with auto-ack behind a proxy, so that nothing shows when they are done. */
  readonly blindAckers = new Set<string>();
  readonly receivers = new Set<string>();
  /** Components that one lifecycle has reached by two different channels. */
  readonly joins = new Set<string>();
  /** Components that have published for several lifecycles at once, or outside any handler. */
  readonly batchers = new Set<string>();

  /** Components where a publish had no cause, or one cause had many: causality may not be getting through. */
  readonly tangled = new Set<string>();

  get containers(): Containers {
    const { next, exchanges, senders, keylessSenders, blindAckers, receivers, joins, batchers, tangled } =
      this;
    return { next, exchanges, senders, keylessSenders, blindAckers, receivers, joins, batchers, tangled };
  }

  /** For other partitions, whose lifecycles may not show all this. */
  get facts(): string[][] {
    return Object.entries(this.containers).flatMap(([relation, container]) =>
      container instanceof Map
        ? [...(container as Map<string, Set<string>>)].flatMap(([name, others]) =>
            [...others].map((other) => [relation, name, other]),
          )
        : [...(container as Set<string>)].map((name) => [relation, name]),
    );
  }

  addFacts(facts: readonly (readonly string[])[]): void {
    const containers = new Map(Object.entries(this.containers));
    for (const [relation = '', name = '', other = ''] of facts) {
      const container = containers.get(relation);
      if (container instanceof Map) addTo(container as Map<string, Set<string>>, name, other);
      else container?.add(name);
    }
  }

  /** For the newest step of the lifecycle `key`, by the first row that told of it. */
  learn(shape: Shape, row: Observation, key: string, steps: Pick<StepStore, 'hasEarlier'>): void {
    const { component, from, queue, routingKey, incarnation } = shape;
    const { flags } = row;
    if (shape.isPublish) {
      this.senders.add(component);
      addTo(this.exchanges, component, shape.exchange);
      if (row.keys.length > 1 || flags & Flag.root) this.batchers.add(component);
      if (this.tangled.has(component)) return;
      const parent = row.parents[0] ?? -1;
      const hasSibling = steps.hasEarlier(
        key,
        (other, _, link) =>
          link === parent &&
          other.isPublish &&
          other.incarnation === incarnation &&
          other.routingKey === routingKey,
      );
      if (flags & Flag.root || hasSibling) this.tangled.add(component);
      return;
    }
    this.receivers.add(component);
    if (flags & Flag.autoAck && flags & Flag.wire) this.blindAckers.add(component);
    if (from !== '') {
      this.senders.add(from);
      addTo(this.next, from, component);
    }
    if (this.joins.has(component) || !isFirstOffer(shape, flags)) return;
    const hasRival = steps.hasEarlier(
      key,
      (other, itsFlags) =>
        !other.isPublish &&
        other.component === component &&
        isFirstOffer(other, itsFlags) &&
        (other.from !== from || other.queue !== queue),
    );
    if (hasRival) this.joins.add(component);
  }

  /** Whether the component may keep an event in memory after its handler has returned. */
  holds(component: string): boolean {
    return this.joins.has(component) || this.batchers.has(component);
  }
}

/** A retry comes by another channel too, but is no second input. */
const isFirstOffer = ({ from, component }: Shape, flags: number): boolean =>
  !(flags & Flag.deadLettered) && from !== component;
