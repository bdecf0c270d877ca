import { entryOf } from '../../base/sets.js';
import type { ComponentGraph } from '../context/component-graph.js';
import { destinationsOf } from '../context/destinations.js';
import { forwardFlowOf } from './forward-flow.js';
import {
  type HopTraffic,
  isFinished,
  messageName,
  partsOn,
  type Passage,
  publishesOn,
  wasRestartedOver,
} from './hops.js';
import { has, isConsumed, type Publish, wasDropped } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** How many parts of one event a hop carries, when nothing disturbs its sender. */
export interface HopNorm {
  samples: number;
  least: number;
  most: number;
  /** Whether it ever carries more parts than its sender was given. */
  multiplies: boolean;
  /**
   * `split` counts the events that the sender got in several parts, and `passedWhole` those of which it sent on as
   * many.
   */
  split: number;
  passedWhole: number;
}

interface ComponentNorm {
  /** In how many lifecycles it acked something. */
  lifecycles: number;
  /** For each queue that nobody reads, in how many lifecycles it sent something there. */
  unread: Map<string, number>;
  /** Whether it has published for an event after it had acked all of that event's deliveries. */
  acksFirst: boolean;
  /** Whether it has published for an event long after the ack, as when it keeps events for a batch or a timer. */
  holdsEvents: boolean;
  /** Whether it has sent the same body by the same route several times, with no redelivery or fault to explain that. */
  sendsCopies: boolean;
  splits: boolean;
  /** The most messages that it passed on for one event. */
  mostSent: number;
  /** Among the events that came in several parts: the most different bodies that it sent for one. */
  mostBodiesFromParts: number;
  /** Whether it ever sent on as many messages as it got parts, for an event that came in several. */
  keepsPartsApart: boolean;
  mostOnOneHop: number;
  /** The different numbers of parts that it was given for an event, and of messages that it sent for one. */
  givenCounts: Set<number>;
  sentCounts: Set<number>;
}

/** What has been learnt so far. The Tool stores this, so the names of the fields must stay. */
export interface LearntNorms {
  /** From how many lifecycles it was learnt. */
  samples: number;
  hasSplitter: boolean;
  /** By sender, and then by receiver. */
  hops: Map<string, Map<string, HopNorm>>;
  components: Map<string, ComponentNorm>;
}

export const noNorms = (): LearntNorms => ({
  samples: 0,
  hasSplitter: false,
  hops: new Map(),
  components: new Map(),
});

export const noComponentNorm = (): ComponentNorm => ({
  lifecycles: 0,
  unread: new Map<string, number>(),
  acksFirst: false,
  holdsEvents: false,
  sendsCopies: false,
  splits: false,
  mostSent: 0,
  mostBodiesFromParts: 0,
  keepsPartsApart: false,
  mostOnOneHop: 0,
  givenCounts: new Set<number>(),
  sentCounts: new Set<number>(),
});

const maxUnreadQueues = 1000;
/** With fewer events than this, equal counts do not show that the count is always the same. */
export const leastSamples = 10;
const leastHoldMs = 100;
/** Stands for the queue of a message that no queue took. */
export const noQueue = '';

export const isConstant = (norm: HopNorm | undefined): norm is HopNorm =>
  norm !== undefined && norm.samples >= leastSamples && norm.least === norm.most;

export const mostlyPassesWhole = (norm: HopNorm | undefined): norm is HopNorm =>
  norm !== undefined && norm.passedWhole * 2 > norm.split;

/** One event does not show that the sender owes a message for each part, since a join may pass both on by mistake. */
export const isKnownToPassWhole = (norm: HopNorm | undefined): boolean =>
  mostlyPassesWhole(norm) && norm.passedWhole > 1;

/** How many different messages a component passed on. One message to several receivers counts once. */
export const messagesOn = (hops: readonly HopTraffic[]): number =>
  new Set(partsOn(hops).map(({ publishes: [first] }) => first)).size;

/**
 * Whether the component got each part once, and had no reason to send anything twice. Only such passages set the norm.
 */
function isUndisturbed(passage: Passage): boolean {
  const { inputs, outputs, attempts } = passage;
  const isClean = (publish: Publish): boolean =>
    !has(publish, 'withheld') && (publish.confirmed || !has(publish, 'confirming'));
  const sent = publishesOn(outputs);
  return (
    attempts.length <= Math.max(1, publishesOn(inputs).length) &&
    attempts.every((attempt) => isFinished(attempt) && !has(attempt, 'redelivered')) &&
    sent.every(isClean) &&
    !wasRestartedOver(passage) &&
    outputs.every(({ parts }) =>
      parts.every(({ deliveries }) => deliveries.length > 0 && !deliveries.some(wasDropped)),
    )
  );
}

/**
 * What each component usually does with an event, learnt from all the lifecycles of a finished run. One lifecycle
 * cannot show whether two messages are parts or a resend, or whether a fourth part should have followed the third. The
 * others can: if a relay passes on four parts of 45 events and three parts of five, those five are in doubt. A system
 * that is still running has no such pass. Its norms stay empty, unless its tracker learns them from a sample.
 */
export class Norms {
  /** The flow between components, without the hops that lead back. */
  readonly flow: ComponentGraph;
  readonly #context: JudgingContext;
  readonly #learnt: LearntNorms;
  /** For each entry of `endsAt`: the split events with one line in its store, minus those with several lines. */
  readonly #printedOnce: number[] = [];
  readonly #entriesWithEqualParts = new Set<number>();

  constructor(context: JudgingContext, learnt: LearntNorms, flow = forwardFlowOf(context)) {
    this.#context = context;
    this.#learnt = learnt;
    this.flow = flow;
  }

  get isEmpty(): boolean {
    return this.#learnt.samples === 0;
  }

  /** Whether any component sends several messages for one event. */
  get hasSplitter(): boolean {
    return this.#learnt.hasSplitter;
  }

  /** Adds what one lifecycle shows of its components, its hops and its stores. */
  learn(key: string, trail: Trail, passages: readonly Passage[]): void {
    this.#learnt.samples++;
    for (const component of new Set(trail.deliveries.map((delivery) => delivery.component)))
      this.#learnHandling(component, trail);
    const disturbed = new Set<string>();
    for (const passage of passages) {
      const { component, inputs, outputs } = passage;
      if (outputs.length === 0) continue;
      if (!isUndisturbed(passage) || inputs.some(({ from }) => disturbed.has(from))) disturbed.add(component);
      else this.#learnPassage(passage);
    }
    this.#learnStores(key, disturbed.size > 0 ? [] : passages);
  }

  ofHop({ from, to }: HopTraffic): HopNorm | undefined {
    return this.#learnt.hops.get(from)?.get(to);
  }

  acksFirst(component: string): boolean {
    return this.#learnt.components.get(component)?.acksFirst ?? false;
  }

  holdsEvents(component: string): boolean {
    return this.#learnt.components.get(component)?.holdsEvents ?? false;
  }

  /** Whether it has sent more parts on one hop than it was given. */
  splits(component: string): boolean {
    return this.#learnt.components.get(component)?.splits ?? false;
  }

  sendsCopies(component: string): boolean {
    return this.#learnt.components.get(component)?.sendsCopies ?? false;
  }

  mostSent(component: string): number {
    return this.#learnt.components.get(component)?.mostSent ?? 0;
  }

  /** Whether it puts the parts of an event together, as a join or an aggregator does. */
  merges(component: string): boolean {
    const norm = this.#learnt.components.get(component);
    if (!norm || norm.mostBodiesFromParts === 0) return this.#context.ledger.flow.joins.has(component);
    // A join with two receivers sends two messages, which looks like passing two parts on. What gives it away is that
    // it always sends the same number, however many parts it got.
    const sendsAlike = norm.sentCounts.size === 1 && norm.givenCounts.size > 2;
    return (
      norm.mostBodiesFromParts === 1 || (norm.mostOnOneHop === 1 && (!norm.keepsPartsApart || sendsAlike))
    );
  }

  /** Whether the store of this entry of `endsAt` mostly has one line for a split event. Undefined if none was split. */
  printsEventsOnce(entry: number): boolean | undefined {
    const lead = this.#printedOnce[entry];
    return lead === undefined ? undefined : lead > 0;
  }

  /** Whether the store of this entry of `endsAt` has named several parts for messages that had the same body. */
  storesEqualParts(entry: number): boolean {
    return this.#entriesWithEqualParts.has(entry);
  }

  /**
   * The unread queue that the message went to, if its sender sends only some events there. That may be an error queue.
   */
  sideQueueOf(publish: Publish, trail: Trail): string | undefined {
    const norm = this.#learnt.components.get(publish.component);
    if (!norm?.unread.size) return undefined;
    return this.#unreadQueuesOf(publish, trail).find(
      (queue) => (norm.unread.get(queue) ?? 0) < norm.lifecycles,
    );
  }

  /** The queues that the message went to, if nobody reads any of them. Otherwise the list is empty. */
  #unreadQueuesOf(publish: Publish, trail: Trail): string[] {
    const context = this.#context;
    if (has(publish, 'http') || trail.deliveriesOf(publish).length > 0) return [];
    const queues = destinationsOf(publish, trail, context);
    const isRead = (queue: string): boolean =>
      context.consumersAfter(queue, publish.routingKey).length > 0 ||
      (context.system.queues?.get(queue)?.consumers ?? 0) > 0;
    if (queues.some(isRead)) return [];
    return queues.length > 0 ? queues : [noQueue];
  }

  #of(component: string): ComponentNorm {
    return entryOf(this.#learnt.components, component, noComponentNorm);
  }

  #learnHandling(component: string, trail: Trail): void {
    const taken = trail.deliveries.filter((step) => step.component === component && !has(step, 'withheld'));
    if (!taken.some(isConsumed)) return;
    const norm = this.#of(component);
    const sent = trail.publishes.filter((step) => step.component === component);
    norm.lifecycles++;
    for (const queue of new Set(sent.flatMap((publish) => this.#unreadQueuesOf(publish, trail))))
      if (norm.unread.size < maxUnreadQueues || norm.unread.has(queue))
        norm.unread.set(queue, (norm.unread.get(queue) ?? 0) + 1);
    for (const { incarnation, number, startMs } of sent) {
      const before = taken.filter((step) => step.incarnation === incarnation && step.number < number);
      if (before.length === 0 || !before.every((step) => isConsumed(step) && step.lastNumber < number))
        continue;
      norm.acksFirst = true;
      norm.holdsEvents ||= before.every(({ endMs }) => startMs - endMs >= leastHoldMs);
    }
  }

  #learnPassage({ component, inputs, outputs }: Passage): void {
    const [own, given] = [this.#of(component), Math.max(1, publishesOn(inputs).length)];
    const sent = [...new Set(publishesOn(outputs))];
    own.sendsCopies ||= new Set(sent.map(messageName)).size < sent.length;
    own.mostSent = Math.max(own.mostSent, sent.length);
    own.givenCounts.add(given);
    own.sentCounts.add(sent.length);
    this.#learnt.hasSplitter ||= sent.length > 1;
    if (given > 1) {
      const bodies = new Set(sent.map(({ digest }) => digest)).size;
      own.mostBodiesFromParts = Math.max(own.mostBodiesFromParts, bodies);
      own.keepsPartsApart ||= sent.length >= given;
    }
    for (const hop of outputs) {
      const count = publishesOn([hop]).length;
      const norm = this.ofHop(hop);
      own.splits ||= count > given;
      own.mostOnOneHop = Math.max(own.mostOnOneHop, count);
      entryOf(this.#learnt.hops, hop.from, () => new Map()).set(hop.to, {
        samples: (norm?.samples ?? 0) + 1,
        least: Math.min(norm?.least ?? count, count),
        most: Math.max(norm?.most ?? count, count),
        multiplies: (norm?.multiplies ?? false) || count > given,
        split: (norm?.split ?? 0) + Number(given > 1),
        passedWhole: (norm?.passedWhole ?? 0) + Number(given > 1 && count >= given),
      });
    }
  }

  #learnStores(key: string, passages: readonly Passage[]): void {
    const { ends, system } = this.#context;
    system.final?.ends.forEach(({ store, isShared, partsOf }, entry) => {
      if (!store?.has(key)) return;
      const inputs = passages
        .filter(({ component }) => ends[entry]?.some((place) => place.component === component))
        .flatMap((passage) => passage.inputs);
      const messages = publishesOn(inputs);
      const bodies = new Set(messages.map(({ digest }) => digest)).size;
      if (store.namesParts && bodies < messages.length && store.namedPartsOf(key) === messages.length)
        this.#entriesWithEqualParts.add(entry);
      if (isShared || (partsOf(key) ?? bodies) > 1)
        this.#printedOnce[entry] = (this.#printedOnce[entry] ?? 0) + (store.linesOf(key) === 1 ? 1 : -1);
    });
  }
}
