import { addTo, type Containers } from '../schemas/sets.js';
import { type Delivery, has, type Step } from './steps.js';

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

  /** `earlier` are the steps that the lifecycle already has. */
  learn(step: Step, keyCount: number, earlier: Iterable<Step>): void {
    if (step.type === 'publish') {
      this.senders.add(step.component);
      addTo(this.exchanges, step.component, step.exchange);
      if (keyCount > 1 || has(step, 'root')) this.batchers.add(step.component);
      const isSibling = (other: Step): boolean =>
        other.type === 'publish' &&
        other.incarnation === step.incarnation &&
        other.routingKey === step.routingKey &&
        other.parents[0] === step.parents[0];
      if (!this.tangled.has(step.component) && (has(step, 'root') || someOf(earlier, isSibling)))
        this.tangled.add(step.component);
      return;
    }
    this.receivers.add(step.component);
    if (has(step, 'autoAck') && has(step, 'wire')) this.blindAckers.add(step.component);
    if (step.from !== '') {
      this.senders.add(step.from);
      addTo(this.next, step.from, step.component);
    }
    if (this.joins.has(step.component) || !isFirstOffer(step)) return;
    const isRival = (other: Step): boolean =>
      other.type === 'delivery' &&
      other.component === step.component &&
      isFirstOffer(other) &&
      (other.from !== step.from || other.queue !== step.queue);
    if (someOf(earlier, isRival)) this.joins.add(step.component);
  }

  /** Whether the component may keep an event in memory after its handler has returned. */
  holds(component: string): boolean {
    return this.joins.has(component) || this.batchers.has(component);
  }
}

/** Keeps a lifecycle of very many messages from costing their square. */
const maxStepsCompared = 1000;

function someOf(steps: Iterable<Step>, test: (step: Step) => boolean): boolean {
  let looked = 0;
  for (const step of steps) {
    if (test(step)) return true;
    if (++looked > maxStepsCompared) break;
  }
  return false;
}

/** A retry comes by another channel too, but is no second input. */
const isFirstOffer = (delivery: Delivery): boolean =>
  !has(delivery, 'deadLettered') && delivery.from !== delivery.component;
