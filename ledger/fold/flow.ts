import { addTo, type Containers, removeFrom } from '../../base/sets.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import type { Shape } from './shapes.js';
import type { StepStore } from './step-store.js';

/**
 * How events move between components, learnt from all lifecycles together. The names of the maps and sets are stored by
 * the Tool and sent between its partitions, so they must stay.
 */
export class Flow {
  /** The components that have received an event from each component. */
  readonly next = new Map<string, Set<string>>();
  readonly senders = new Set<string>();
  /** Components that have sent a message which belongs to no lifecycle. */
  readonly keylessSenders = new Set<string>();
  /** Components that consume with auto-ack behind the proxy. Nothing shows when they have finished their work. */
  readonly blindAckers = new Set<string>();
  /** Components that consume with auto-ack, with either adapter. */
  readonly autoAckers = new Set<string>();
  readonly receivers = new Set<string>();
  /** Components that one lifecycle has reached by two different channels. */
  readonly joins = new Set<string>();
  /** Components that have published for several lifecycles at once, or outside any handler. */
  readonly batchers = new Set<string>();

  /**
   * Components whose publishes the probe may be tying to the wrong deliveries. One of their publishes had no delivery
   * as its cause, or one delivery caused several publishes with the same routing key.
   */
  readonly tangled = new Set<string>();

  /** Up to two of the channels by which each component gets events. Only a Tool that samples learns these. */
  readonly #inputs = new Map<string, Set<string>>();

  get containers(): Containers {
    const { next, senders, keylessSenders, blindAckers, autoAckers, receivers, joins, batchers, tangled } =
      this;
    const sets = { senders, keylessSenders, blindAckers, autoAckers, receivers, joins, batchers, tangled };
    return { next, ...sets, inputs: this.#inputs };
  }

  /** Everything here as rows of text, to send to the other partitions. Their own lifecycles may not show all of it. */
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

  /**
   * Learns from a step that has just been added to the lifecycle `key`. `row` is the first observation of that step.
   * A run keeps old steps on disk, so `bearsOn` in segments.ts must know of each test that is made of earlier steps here.
   */
  learn(shape: Shape, row: Observation, key: string, steps: Pick<StepStore, 'hasEarlier'>): void {
    // The shape's names are the same strings in every batch, so a set finds them sooner than the row's.
    const { component, from, queue, routingKey, incarnation } = shape;
    const { flags } = row;
    if (shape.isPublish) {
      const parent = row.parents[0] ?? -1;
      const hasSibling =
        !this.tangled.has(component) &&
        steps.hasEarlier(
          key,
          shape,
          (other, _, link) =>
            link === parent &&
            other.isPublish &&
            other.incarnation === incarnation &&
            other.routingKey === routingKey,
        );
      return this.learnFromPublish(component, row, hasSibling);
    }
    this.#learnFromDelivery(component, from, flags);
    if (this.joins.has(component) || !isFirstAttempt(shape, flags)) return;
    const hasOtherInput = steps.hasEarlier(
      key,
      shape,
      (other, itsFlags) =>
        !other.isPublish &&
        other.component === component &&
        isFirstAttempt(other, itsFlags) &&
        (other.from !== from || other.queue !== queue),
    );
    if (hasOtherInput) this.joins.add(component);
  }

  /** `hasSibling` says whether its cause had already caused a publish with its routing key, for the same lifecycle. */
  learnFromPublish(component: string, { keys, flags }: Observation, hasSibling: boolean): void {
    this.senders.add(component);
    if (keys.length > 1 || flags & Flag.root) this.batchers.add(component);
    if (flags & Flag.root || hasSibling) this.tangled.add(component);
  }

  /** Learns from a delivery whose lifecycle may not be followed. That can't show a join, but only that there may be one. */
  learnFromSampledDelivery(row: Observation): void {
    const { component, peer: from, queue, flags } = row;
    this.#learnFromDelivery(component, from, flags);
    if ((this.#inputs.get(component)?.size ?? 0) < 2 && isFirstAttempt({ from, component }, flags))
      addTo(this.#inputs, component, `${from}\0${queue}`);
  }

  /** Those of the steps' components that keys outside the sample may have shown to be joins, though no followed key has. */
  unseenJoinsAt(steps: readonly { component: string }[]): string[] {
    if (this.#inputs.size === 0) return [];
    return [...new Set(steps.map(({ component }) => component))].filter(
      (component) => (this.#inputs.get(component)?.size ?? 0) > 1 && !this.joins.has(component),
    );
  }

  /** Calls the function while these components count as joins. None of them may be one already. */
  supposingJoins<Result>(components: readonly string[], find: () => Result): Result {
    for (const component of components) this.joins.add(component);
    try {
      return find();
    } finally {
      for (const component of components) this.joins.delete(component);
    }
  }

  /** Returns the components that are not among these, and forgets them. */
  forgetAllBut(kept: ReadonlySet<string>): Set<string> {
    const containers = Object.values(this.containers);
    const known = containers.flatMap((container) => [...container.keys()] as string[]);
    const gone = new Set(known.filter((name) => !kept.has(name)));
    for (const container of containers) for (const name of gone) container.delete(name);
    removeFrom(this.next, gone);
    return gone;
  }

  /** Whether the component may keep an event in memory after its handler has returned. */
  mayKeepInMemory(component: string): boolean {
    return this.joins.has(component) || this.batchers.has(component);
  }

  #learnFromDelivery(component: string, from: string, flags: number): void {
    this.receivers.add(component);
    if (flags & Flag.autoAck) this.autoAckers.add(component);
    if (flags & Flag.autoAck && flags & Flag.wire) this.blindAckers.add(component);
    if (from === '') return;
    this.senders.add(from);
    addTo(this.next, from, component);
  }
}

/** A retry also comes by another channel, but must not be taken for the second input of a join. */
export const isFirstAttempt = (
  { from, component }: Pick<Shape, 'from' | 'component'>,
  flags: number,
): boolean => !(flags & Flag.deadLettered) && from !== component;
