import { entryOf } from '../../base/sets.js';
import type { Place, Rules } from '../../schemas/generated.js';
import type { FinalState } from './final-state.js';
import type { NodeFailure } from './node-failure.js';
import type { CallRecord } from '../fold/calls.js';
import { Incarnation } from '../fold/incarnation.js';
import type { Ledger } from '../fold/ledger.js';
import { ComponentGraph } from './component-graph.js';
import { callsAboutEvents } from './key-columns.js';
import { type QueueFacts, queueFactsOf } from './queue-facts.js';
import type { Routing } from '../../rabbitmq/model/route-walk.js';
import { afterAllChanges } from '../../rabbitmq/model/history.js';
import type { QueueState, Route } from '../../rabbitmq/model/topology.js';
import { endOf, type Publish, startOf } from '../fold/steps.js';

type SteadyRouting = Routing & { steadyFromMs: number };
type RoutingsByKey = Map<string, Map<string, SteadyRouting>>;

export interface StatedPlace extends Place {
  /** The scenario marks it as a guess, which its user has yet to accept. */
  isGuess?: boolean;
}

/** What is added here to the wire's `Rules` is for judges only, and is not sent to the adapters. */
export interface LifecycleRules extends Omit<Rules, 'system' | 'systemVersion' | 'run'> {
  endsAt: StatedPlace[][];
  mayEndAt: StatedPlace[];
  /** Every program that reads the system's queues has an adapter. */
  isFullyObserved?: boolean;
}

/**
 * A fault at the broker, such as a purge, which no adapter sees. It can explain the loss of messages sent between its
 * times.
 */
export interface BrokerDisruption {
  cause: string;
  /** A null `queue` means every queue, and a null time means no limit on that side. */
  queue: string | null;
  fromMs: number | null;
  toMs: number | null;
  /** How many messages it removed and when, if that is known. */
  took?: { count: number; atMs: number };
}

/** How many observations a live adapter said it had made, before and after the queue depths were read. */
export interface FlushAnswer {
  before: number;
  after: number;
}

/** How the system stood at the moment of judging, as far as observations alone cannot tell. */
export interface SystemState {
  /** The answer of each live incarnation. One that has neither answered nor ended may have done things unseen. */
  answers: ReadonlyMap<string, FlushAnswer>;
  /** How many observations of each live incarnation should be here by now. The rest may be in transit. */
  owed?: ReadonlyMap<string, number> | undefined;
  /**
   * For judging only lifecycles that began after some observations went missing: for each such incarnation, the number
   * below which its observations don't matter.
   */
  gapEnds?: ReadonlyMap<string, number> | undefined;
  /** The components of each incarnation that is known to have run, even if none of its observations arrived. */
  started?: ReadonlyMap<string, readonly string[]>;
  /** The depth and consumers of each queue. If this is left out, any queue may hold anything. */
  queues?: Pick<ReadonlyMap<string, QueueState>, 'get'> & Iterable<[string, QueueState]>;
  /** When the queue depths were read. */
  atMs?: number | undefined;
  /** Whether the broker itself told us of every binding and policy. It is false on a broker that is not a run's own. */
  knowsBindings?: boolean;
  final?: FinalState | undefined;
  /** Lifecycles that began later are not judged. */
  cutoffMs?: number | undefined;
  /** For a system that was already running: the time by which we had watched it long enough to know its sources. */
  settledMs?: number | undefined;
  /**
   * For such a system: the time from which we followed all its processes. We may have missed steps of an earlier
   * lifecycle.
   */
  followedMs?: number | undefined;
  /** The adapters were sent no rules, as when the console only listens, and so find keys by their own settings. */
  adaptersUseOwnRules?: boolean;
  disruptions?: readonly BrokerDisruption[];
  nodeFailures?: readonly NodeFailure[] | undefined;
}

/** Answers for a system that is still running, where no flush was made. They mark these incarnations as alive. */
export const assumeAnswered = (ids: Iterable<string>): Map<string, FlushAnswer> =>
  new Map([...ids].map((id) => [id, { before: Infinity, after: 0 }]));

/**
 * Facts about the whole system, on which the judgement of every lifecycle draws. It caches them, so make a new one
 * after the ledger has changed.
 */
export class JudgingContext {
  readonly ledger: Ledger;
  readonly rules: LifecycleRules;
  readonly system: SystemState;
  /** Queues that delivered a judged event while the depths were being read, so that their depths may be stale. */
  readonly busyQueues = new Set<string>();
  disruptions: readonly BrokerDisruption[];
  readonly #withGaps: ReadonlySet<string>;
  readonly #graph: ComponentGraph;
  /** By exchange and routing key, and then by envelope. Joining these into one name would cost more than the rest. */
  readonly #routes: Map<string, RoutingsByKey>;
  readonly #queueFacts: Map<string, QueueFacts>;
  #guessedEnds: Place[][] | undefined;
  #callsAboutEvents: Set<CallRecord> | undefined;

  /** `like` is a context that differs only in the state of the queues, so that its caches hold for this one too. */
  constructor(ledger: Ledger, rules: LifecycleRules, state: SystemState, like?: JudgingContext) {
    this.ledger = ledger;
    this.rules = rules;
    this.system = state;
    this.disruptions = like?.disruptions ?? state.disruptions ?? [];
    this.#graph = like ? like.#graph : new ComponentGraph(ledger.flow.next);
    this.#routes = like ? like.#routes : new Map<string, RoutingsByKey>();
    this.#queueFacts = like ? like.#queueFacts : new Map<string, QueueFacts>();
    this.#withGaps = like ? like.#withGaps : this.#findGaps();
  }

  /** Whether we have all of its observations, up to its end or up to now. */
  isFullyObserved(incarnation: Incarnation): boolean {
    const { id, seen } = incarnation;
    const [answer, owed] = [this.system.answers.get(id), this.system.owed?.get(id)];
    const from = this.system.gapEnds?.get(id) ?? 0;
    if (owed !== undefined && this.isAlive(incarnation)) return seen.covers(from, Math.max(owed, seen.end));
    const total = Math.max(incarnation.total, answer?.after ?? 0);
    return (incarnation.ending ?? answer) !== undefined && seen.covers(from, total);
  }

  isAlive(incarnation: Incarnation): boolean {
    return incarnation.ending === undefined && this.system.answers.has(incarnation.id);
  }

  /** Whether the component may have done something that we did not see. */
  hasMissingObservations(component: string): boolean {
    return this.#withGaps.has(component);
  }

  /** Whether an event can get from its source to every end with no adapter seeing it, since those have `adapter: none`. */
  get mayPassUnseen(): boolean {
    const { unobserved = [], producers = [] } = this.system.final ?? {};
    const isUnobserved = (component: string): boolean => unobserved.includes(component);
    return (
      producers.some(isUnobserved) &&
      this.ends.every((places) => places.some(({ component }) => isUnobserved(component)))
    );
  }

  get componentsWithGaps(): string[] {
    return [...this.#withGaps].sort();
  }

  /** The calls that components made to their dependencies for this event. */
  callsOf(key: string): CallRecord[] {
    const { calls } = this.ledger;
    const isAboutEvent = (call: CallRecord): boolean =>
      (this.#callsAboutEvents ??= callsAboutEvents(
        calls.keyed,
        this.rules.key,
        this.system.final?.writtenTargets ?? [],
      )).has(call);
    return calls.of(key).filter(isAboutEvent);
  }

  /** The first disruption that could have taken a message which was sent to this queue at this time. */
  disruptionOf(queue: string, sentMs: number): string | undefined {
    return this.disruptions.find(
      (disruption) =>
        (disruption.queue ?? queue) === queue &&
        sentMs >= (disruption.fromMs ?? -Infinity) &&
        sentMs <= (disruption.toMs ?? Infinity),
    )?.cause;
  }

  /** Whether any event has been seen to get from one component to the other, hop by hop. Each reaches itself. */
  reaches(from: string, to: string): boolean {
    return this.#graph.reaches(from, to);
  }

  /** How many components lie upstream of this one. */
  depthOf(component: string): number {
    return this.#graph.depthOf(component);
  }

  /**
   * Where the broker sent a message. A publish is routed by the bindings of its time. A bare route has no time, so it
   * is routed by the bindings over the whole span of the traffic.
   */
  routingOf(route: Route | Publish): Routing {
    const { topology, firstTrafficMs } = this.ledger;
    const isComplete = this.system.knowsBindings ?? false;
    const steady = this.#steadyRoutingOf(route, isComplete);
    const span =
      'incarnation' in route
        ? { fromMs: startOf(route), toMs: endOf(route), clock: route.incarnation.id }
        : { ...afterAllChanges, fromMs: firstTrafficMs };
    return span.fromMs >= steady.steadyFromMs ? steady : topology.routingOf(route, span, isComplete);
  }

  /** The queues that a message went to, or may have. */
  queuesOf(route: Route | Publish): string[] {
    const { sure, maybe } = this.routingOf(route);
    return maybe.length === 0 ? sure : [...sure, ...maybe].sort();
  }

  /** Whether the queue may have a policy that neither the broker nor `system.definitions` has told us of. */
  mayHaveUnseenPolicy(queue: string): boolean {
    const { queuesWithKnownPolicy: known } = this.ledger.topology;
    // A recording of release 1 lists no such queues, because it has each policy among its queue's own settings.
    if (known.size === 0) return this.system.knowsBindings === false;
    return !known.has(queue);
  }

  /**
   * The name of the shovel or federation link in the definitions file that takes messages from this queue or exchange.
   */
  linkFrom(kind: 'queue' | 'exchange', name: string): string | undefined {
    if (name === '') return undefined;
    return [...this.ledger.topology.links].find(([, source]) => source[kind] === name)?.[0];
  }

  /**
   * Whether nobody reads the queue and it passes its messages on after a while, to judge by its settings or its name.
   */
  isDelayQueue(queue: string): boolean {
    return this.#factsOf(queue).isDelay;
  }

  /**
   * The queue itself and, if it is a delay queue, the queues to which it dead-letters a message with this routing key.
   */
  queuesAfter(queue: string, routingKey: string): string[] {
    const routingKeys = new Map([[queue, routingKey]]);
    for (const [name, key] of routingKeys) {
      const route = this.isDelayQueue(name) ? this.ledger.topology.deadLetterRoute(name, key) : undefined;
      if (!route) continue;
      for (const next of this.queuesOf(route))
        if (!routingKeys.has(next)) routingKeys.set(next, route.routingKey);
    }
    return [...routingKeys.keys()];
  }

  consumersAfter(queue: string, routingKey: string): readonly string[] {
    const { isDelay, consumers } = this.#factsOf(queue);
    return isDelay
      ? this.queuesAfter(queue, routingKey).flatMap((name) => this.#factsOf(name).consumers)
      : consumers;
  }

  /**
   * Whether a message in this queue has been given up on. `parked` says so, or else the queue's name and lack of
   * readers.
   */
  isErrorQueue(queue: string): boolean {
    return this.#factsOf(queue).isError;
  }

  #findGaps(): Set<string> {
    const { incarnations } = this.ledger;
    const withGaps = new Set<string>();
    for (const [id, components] of this.system.started ?? []) {
      if (!this.isFullyObserved(incarnations.get(id) ?? new Incarnation(id)))
        for (const name of components) withGaps.add(name);
    }
    for (const incarnation of incarnations.values()) {
      if (!this.isFullyObserved(incarnation)) for (const name of incarnation.components) withGaps.add(name);
    }
    return withGaps;
  }

  #steadyRoutingOf(route: Route, isComplete: boolean): SteadyRouting {
    const byKey = entryOf(this.#routes, route.exchange, () => new Map());
    const byEnvelope = entryOf(byKey, route.routingKey, () => new Map());
    return entryOf(byEnvelope, route.envelope ?? '', () =>
      this.ledger.topology.routingOf(route, afterAllChanges, isComplete),
    );
  }

  #factsOf(queue: string): QueueFacts {
    return entryOf(this.#queueFacts, queue, () =>
      queueFactsOf(queue, this.ledger.topology, this.rules.parked),
    );
  }

  /**
   * The entries of `endsAt`, each a list of alternatives. With no `endsAt`, we guess that a lifecycle ends at any
   * component that never sends.
   */
  get ends(): Place[][] {
    if (this.rules.endsAt.length > 0) return this.rules.endsAt;
    const { receivers, senders } = this.ledger.flow;
    return (this.#guessedEnds ??= [
      [...receivers]
        .filter((name) => !senders.has(name))
        .sort()
        .map((component) => ({ component, where: null, bit: 0 })),
    ]);
  }
}
