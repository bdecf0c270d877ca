import { messageId } from '../../schemas/origin.js';
import { byText, closure } from '../../base/sets.js';
import type { Delivery, Publish, TrailStep } from './steps.js';

const none: readonly TrailStep[] = [];

/** The steps of one lifecycle as a graph, in which a publish causes deliveries and a delivery causes publishes. */
export class Trail {
  readonly steps: readonly TrailStep[];
  readonly publishes: readonly Publish[];
  readonly deliveries: readonly Delivery[];
  readonly #causes = new Map<TrailStep, TrailStep[]>();
  readonly #effects = new Map<TrailStep, TrailStep[]>();

  constructor(steps: readonly TrailStep[]) {
    this.steps = steps.toSorted((a, b) => byText(a.incarnation.id, b.incarnation.id) || a.number - b.number);
    this.publishes = this.steps.filter((step) => step.type === 'publish');
    this.deliveries = this.steps.filter((step) => step.type === 'delivery');

    const byId = new Map<string, TrailStep>();
    for (const step of steps) byId.set(step.id, step);
    /** The latest delivery to each component. The steps of one process follow each other, so one entry is enough. */
    const latest = new Map<string, TrailStep>();
    for (const step of this.steps) {
      if (step.type === 'delivery') {
        this.#link(byId.get(step.message), step);
        latest.set(step.component, step);
        continue;
      }
      for (const parent of step.parents) this.#link(byId.get(messageId(step.incarnation.id, parent)), step);
      // A publish may name no parent in this lifecycle, as when its key differs from that of the delivery being
      // handled. Its cause is then taken to be this worker's latest delivery for this key.
      const before = this.#causes.has(step) ? undefined : latest.get(step.component);
      if (before?.incarnation.id === step.incarnation.id) this.#link(before, step);
    }
  }

  causesOf(step: TrailStep): readonly TrailStep[] {
    return this.#causes.get(step) ?? none;
  }

  effectsOf(step: TrailStep): readonly TrailStep[] {
    return this.#effects.get(step) ?? none;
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
    return this.effectsOf(publish).filter((step) => step.type === 'delivery');
  }

  publishesOf(delivery: Delivery): Publish[] {
    return this.effectsOf(delivery).filter((step) => step.type === 'publish');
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

  #link(cause: TrailStep | undefined, effect: TrailStep): void {
    if (!cause || this.#effects.get(cause)?.at(-1) === effect) return;
    if (!this.#causes.get(effect)?.push(cause)) this.#causes.set(effect, [cause]);
    if (!this.#effects.get(cause)?.push(effect)) this.#effects.set(cause, [effect]);
  }
}
