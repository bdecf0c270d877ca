import { messageId } from '../../schemas/origin.js';
import { addTo, byText, closure } from '../../base/sets.js';
import type { Delivery, Publish, TrailStep } from './steps.js';

/** The steps of one lifecycle as a graph, in which a publish causes deliveries and a delivery causes publishes. */
export class Trail {
  readonly steps: readonly TrailStep[];
  readonly publishes: readonly Publish[];
  readonly deliveries: readonly Delivery[];
  readonly #causes = new Map<TrailStep, Set<TrailStep>>();
  readonly #effects = new Map<TrailStep, Set<TrailStep>>();

  constructor(steps: readonly TrailStep[]) {
    this.steps = steps.toSorted((a, b) => byText(a.incarnation.id, b.incarnation.id) || a.number - b.number);
    this.publishes = this.steps.filter((step) => step.type === 'publish');
    this.deliveries = this.steps.filter((step) => step.type === 'delivery');

    const byId = new Map(steps.map((step) => [step.id, step]));
    const latest = new Map<string, TrailStep>();
    for (const step of this.steps) {
      const place = `${step.incarnation.id}/${step.component}`;
      const ids =
        step.type === 'delivery'
          ? [step.message]
          : step.parents.map((n) => messageId(step.incarnation.id, n));
      const causes = ids.flatMap((id) => byId.get(id) ?? []);
      const before = latest.get(place);
      // A publish may name no parent in this lifecycle, as when its key differs from that of the delivery being
      // handled. Its cause is then taken to be this worker's latest delivery for this key.
      if (step.type === 'publish' && causes.length === 0 && before) causes.push(before);
      if (step.type === 'delivery') latest.set(place, step);
      for (const cause of causes) {
        addTo(this.#causes, step, cause);
        addTo(this.#effects, cause, step);
      }
    }
  }

  causesOf(step: TrailStep): TrailStep[] {
    return [...(this.#causes.get(step) ?? [])];
  }

  effectsOf(step: TrailStep): TrailStep[] {
    return [...(this.#effects.get(step) ?? [])];
  }

  /** The number of steps in its longest chain of causes. */
  get depth(): number {
    const depths = new Map(this.steps.filter((step) => !this.#causes.has(step)).map((step) => [step, 1]));
    let deepest = 0;
    for (const [step, depth] of depths) {
      deepest = Math.max(deepest, depth);
      for (const effect of this.effectsOf(step)) {
        const before = this.causesOf(effect).map((cause) => depths.get(cause) ?? NaN);
        if (!before.includes(NaN)) depths.set(effect, 1 + before.reduce((a, b) => Math.max(a, b)));
      }
    }
    return deepest;
  }

  deliveriesOf(publish: Publish): Delivery[] {
    return [...(this.#effects.get(publish) ?? [])].filter((step) => step.type === 'delivery');
  }

  publishesOf(delivery: Delivery): Publish[] {
    return [...(this.#effects.get(delivery) ?? [])].filter((step) => step.type === 'publish');
  }

  ancestorsOf(step: TrailStep): Set<TrailStep> {
    return closure(this.#causes.get(step) ?? [], (cause) => this.#causes.get(cause) ?? []);
  }

  deliveriesAfter(step: TrailStep): Delivery[] {
    const later = closure(this.#effects.get(step) ?? [], (effect) => this.#effects.get(effect) ?? []);
    return [...later].filter((effect) => effect.type === 'delivery');
  }

  /**
   * What the delivery's component published for this lifecycle, leaving out what led to that delivery. This delivery
   * need not be the cause: a join publishes on its last input, and a replica may finish what another began.
   */
  publishesBeside(delivery: Delivery): Publish[] {
    const ancestors = this.ancestorsOf(delivery);
    return this.publishes.filter((step) => step.component === delivery.component && !ancestors.has(step));
  }

  /**
   * The components that got a message from the delivery's component, where we missed its publish or it had another key.
   */
  receiversBeside(delivery: Delivery): string[] {
    const ancestors = this.ancestorsOf(delivery);
    return this.deliveries
      .filter(
        (other) =>
          other !== delivery &&
          other.from === delivery.component &&
          !ancestors.has(other) &&
          !this.#causes.has(other),
      )
      .map((other) => other.component);
  }
}
