import { addTo } from '../../base/sets.js';
import type { JudgingContext } from '../context/judging-context.js';
import { has } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import type { Passage } from '../parts/hops.js';

/** A hop on the way to an end, on which the scenario's `key` does not identify the events. */
export interface KeyGap {
  from: string;
  to: string;
  /** The field of those messages that does hold the keys, if the adapter found one. */
  field: string | undefined;
  /** True if `key` finds a value there that is not the event's, and false if it finds none. */
  hasOtherValues: boolean;
}

/** Finds the key gaps of a finished run. Past one every event looks lost, though only the scenario is wrong. */
export class KeyGapFinder {
  readonly #context: JudgingContext;
  /** The components that have passed on an event under the key with which they got it. */
  readonly #relays = new Set<string>();
  /** For each component that has sent a key which it was not given, the receivers of those messages. */
  readonly #starts = new Map<string, Set<string>>();
  #hasRequests = false;
  #hasFollowedARequest = false;

  constructor(context: JudgingContext) {
    this.#context = context;
  }

  /**
   * Notes, for one lifecycle, which components passed its key on, which sent it without having received it, and
   * whether an HTTP request led to any message.
   */
  learn(trail: Trail, passages: readonly Passage[]): void {
    if (trail.publishes.some((publish) => has(publish, 'http'))) {
      this.#hasRequests = true;
      this.#hasFollowedARequest ||= trail.steps.some((step) => !has(step, 'http'));
    }
    for (const { component, outputs } of passages) {
      const wasGiven = trail.steps.some((step) =>
        step.type === 'delivery' ? step.component === component : has(step, 'http'),
      );
      if (!wasGiven) for (const { to } of outputs) addTo(this.#starts, component, to);
      else if (outputs.length > 0) this.#relays.add(component);
    }
  }

  /** One gap for each hop, once every lifecycle has been taken in. */
  gaps(): KeyGap[] {
    const gaps = new Map<string, KeyGap>();
    for (const gap of [...this.#withNoValue(), ...this.#withOtherValues()]) {
      const hop = `${gap.from}\0${gap.to}`;
      if (gap.hasOtherValues || gaps.get(hop)?.field === undefined) gaps.set(hop, gap);
    }
    return [...gaps.values()];
  }

  *#withNoValue(): Generator<KeyGap> {
    const context = this.#context;
    for (const route of context.system.final?.unmatched ?? []) {
      const { component: from, field, keyless } = route;
      // Programs also exchange messages that are not events, as Celery's workers do. Those are no gap if the sender's
      // events do get through, and the messages hold no event's key in another field.
      if (keyless === 0 || (field === undefined && this.#leadsToAnEnd(from))) continue;
      const receivers = context
        .queuesOf(route)
        .flatMap((queue) => context.consumersAfter(queue, route.routingKey));
      for (const to of receivers) {
        const mayLeadToAnEnd = this.#leadsToAnEnd(to) || context.ledger.flow.keylessSenders.has(to);
        const isPastTheEnd = this.#isEnd(from) && !this.#isEnd(to);
        const isSideBranch = this.#leadsToAnEnd(from) && !this.#leadsToAnEnd(to);
        if (to !== from && mayLeadToAnEnd && !isPastTheEnd && !isSideBranch)
          yield { from, to, field, hasOtherValues: false };
      }
    }
  }

  /** A component that is given events, and sends only keys that it was not given, has changed their keys. */
  *#withOtherValues(): Generator<KeyGap> {
    const { ledger, system } = this.#context;
    for (const [from, receivers] of this.#starts) {
      const changesKeys = ledger.flow.receivers.has(from)
        ? !this.#relays.has(from) && !this.#isEnd(from)
        : this.#hasRequests && !this.#hasFollowedARequest;
      if (!changesKeys) continue;
      const route = system.final?.unmatched.find(
        ({ component, field }) => component === from && field !== undefined,
      );
      for (const to of receivers)
        if (this.#leadsToAnEnd(to)) yield { from, to, field: route?.field, hasOtherValues: true };
    }
  }

  #isEnd(name: string): boolean {
    return this.#context.ends.flat().some(({ component }) => component === name);
  }

  #leadsToAnEnd(name: string): boolean {
    return this.#context.ends.flat().some(({ component }) => this.#context.reaches(name, component));
  }
}
