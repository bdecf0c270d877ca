import type { Place, Rules } from '../../schemas/generated.js';
import type { FinalState } from './final-state.js';
import { Incarnation } from '../fold/incarnation.js';
import type { Ledger } from '../fold/ledger.js';
import { closure } from '../../base/sets.js';
import { matchesGlob } from '../../rabbitmq/model/topic.js';
import type { Routing } from '../../rabbitmq/model/route-walk.js';
import { atLast } from '../../rabbitmq/model/history.js';
import type { QueueState, Route } from '../../rabbitmq/model/topology.js';
import { endOf, type Publish, startOf } from '../fold/steps.js';

export type LifecycleRules = Omit<Rules, 'system' | 'systemVersion' | 'run'>;

/** A fault at the broker, which no adapter sees. It can account for messages sent between these times. */
export interface BrokerDisruption {
  cause: string;
  /** Null for every queue, and for no bound. */
  queue: string | null;
  fromMs: number | null;
  toMs: number | null;
  /** Where it is known to have taken so many messages at once. */
  took?: { count: number; atMs: number };
}

/** A live adapter's word on how many observations it had made, before and after the queues were looked at. */
export interface FlushAnswer {
  before: number;
  after: number;
}

/** How things stood at the moment of judging: what observations alone can't tell. */
export interface SystemState {
  /** By incarnation. One that has neither answered nor ended may have done anything. */
  answers: ReadonlyMap<string, FlushAnswer>;
  /** For a judgement in passing: how many of its observations should be here by now. The rest may be on their way. */
  owed?: ReadonlyMap<string, number> | undefined;
  /** The components of each incarnation that is known to have run. We may have heard nothing from it. */
  started?: ReadonlyMap<string, readonly string[]>;
  /** Left out, any queue may hold anything. */
  queues?: ReadonlyMap<string, QueueState>;
  /** When the queues were looked at. */
  atMs?: number | undefined;
  /** Whether the broker itself told us of every binding and policy. It is false for a run on a broker that is not ours. */
  knowsBindings?: boolean;
  final?: FinalState | undefined;
  /** Lifecycles that began later are not judged. */
  cutoffMs?: number | undefined;
  /** For a system that was already running: by when it had been watched for long enough to know its sources. */
  settledMs?: number | undefined;
  /** And by when all its processes were followed. Of an earlier lifecycle, the last steps may be the ones not seen. */
  followedMs?: number | undefined;
  /** The adapters read by their own rules, and were lent none. */
  adaptersUseOwnRules?: boolean;
  disruptions?: readonly BrokerDisruption[];
}

/** For a judgement in passing, which takes the given processes to be up to date. */
export const assumeAnswered = (ids: Iterable<string>): Map<string, FlushAnswer> =>
  new Map([...ids].map((id) => [id, { before: Infinity, after: 0 }]));

export const isErrorName = (name: string): boolean =>
  /error|fail|dlq|poison|dead.?letter|(^|[^a-z])(dead|dlx)($|[^a-z])|(^|[^a-z])park/i.test(name);
export const isWaitingName = (name: string): boolean => /retry|delay/i.test(name);

/** Facts about the whole system, which the judgement of every lifecycle draws on. */
export class JudgingContext {
  readonly ledger: Ledger;
  readonly rules: LifecycleRules;
  readonly system: SystemState;
  /** Queues that were still handing out judged events while the scene was taken. */
  readonly busyQueues = new Set<string>();
  disruptions: readonly BrokerDisruption[];
  readonly #blind = new Set<string>();
  readonly #depths = new Map<string, number>();
  readonly #reach = new Map<string, Set<string>>();
  readonly #routes = new Map<string, Routing & { steadyFromMs: number }>();

  constructor(ledger: Ledger, rules: LifecycleRules, state: SystemState) {
    this.ledger = ledger;
    this.rules = rules;
    this.system = state;
    this.disruptions = state.disruptions ?? [];
    for (const [id, components] of state.started ?? []) {
      const incarnation = ledger.incarnations.get(id) ?? new Incarnation(id);
      if (!this.isWitnessed(incarnation)) for (const name of components) this.#blind.add(name);
    }
    for (const incarnation of ledger.incarnations.values()) {
      if (!this.isWitnessed(incarnation)) for (const name of incarnation.components) this.#blind.add(name);
    }
  }

  /** Whether we have all of its observations, up to its end or up to now. */
  isWitnessed(incarnation: Incarnation): boolean {
    const { id, seen } = incarnation;
    const [answer, owed] = [this.system.answers.get(id), this.system.owed?.get(id)];
    if (owed !== undefined && this.isAlive(incarnation)) return seen.covers(0, Math.max(owed, seen.end));
    return (incarnation.ending ?? answer) !== undefined && incarnation.missing(answer?.after) === 0;
  }

  isAlive(incarnation: Incarnation): boolean {
    return incarnation.ending === undefined && this.system.answers.has(incarnation.id);
  }

  /** Whether the component may have done something that we did not see. */
  hasMissingObservations(component: string): boolean {
    return this.#blind.has(component);
  }

  get componentsWithGaps(): string[] {
    return [...this.#blind].sort();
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

  /** A component reaches itself. */
  reaches(from: string, to: string): boolean {
    let reach = this.#reach.get(from);
    if (!reach)
      this.#reach.set(from, (reach = closure([from], (name) => this.ledger.flow.next.get(name) ?? [])));
    return reach.has(to);
  }

  /** Rises along the flow: how many components lie upstream. */
  depthOf(component: string): number {
    const isUpstream = (name: string): boolean => name !== component && this.reaches(name, component);
    const depth = this.#depths.get(component) ?? [...this.ledger.flow.next.keys()].filter(isUpstream).length;
    this.#depths.set(component, depth);
    return depth;
  }

  /** A publish is routed by the bindings of its time, and any other route by those of the whole traffic. */
  routingOf(route: Route | Publish): Routing {
    const { topology, firstTrafficMs } = this.ledger;
    const isComplete = this.system.knowsBindings ?? false;
    const name = `${route.exchange}\0${route.routingKey}\0${route.envelope ?? ''}`;
    let steady = this.#routes.get(name);
    if (!steady) this.#routes.set(name, (steady = topology.routingOf(route, atLast, isComplete)));
    const span =
      'incarnation' in route
        ? { fromMs: startOf(route), toMs: endOf(route), clock: route.incarnation.id }
        : { ...atLast, fromMs: firstTrafficMs };
    return span.fromMs >= steady.steadyFromMs ? steady : topology.routingOf(route, span, isComplete);
  }

  /** The queues that a message went to, or may have. */
  queuesOf(route: Route | Publish): string[] {
    const { sure, maybe } = this.routingOf(route);
    return maybe.length === 0 ? sure : [...sure, ...maybe].sort();
  }

  /** Whether the queue may have a policy that neither the broker nor `system.definitions` has told us of. */
  mayHaveUnseenPolicy(queue: string): boolean {
    const { governed } = this.ledger.topology;
    // A recording of release 1 has each policy among its queue's own settings.
    if (governed.size === 0) return this.system.knowsBindings === false;
    return !governed.has(queue);
  }

  /** The shovel or federation link of the definitions file that takes messages from this queue or exchange. */
  linkFrom(kind: 'queue' | 'exchange', name: string): string | undefined {
    if (name === '') return undefined;
    return [...this.ledger.topology.links].find(([, source]) => source[kind] === name)?.[0];
  }

  /** A queue that nobody reads, and that passes its messages on after a while. */
  isDelayQueue(queue: string): boolean {
    const { topology } = this.ledger;
    if (topology.consumersOf(queue).length > 0 || this.#isListedAsParked(queue)) return false;
    return (
      topology.deadLetterRoute(queue, '') !== undefined || topology.isExpiring(queue) || isWaitingName(queue)
    );
  }

  /** The queue itself, and those that a message moves on to by waiting. */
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

  consumersAfter(queue: string, routingKey: string): string[] {
    return this.queuesAfter(queue, routingKey).flatMap((name) => this.ledger.topology.consumersOf(name));
  }

  isErrorQueue(queue: string): boolean {
    if (this.rules.parked) return this.#isListedAsParked(queue);
    return isErrorName(queue) && !this.isDelayQueue(queue) && this.consumersAfter(queue, '').length === 0;
  }

  #isListedAsParked(queue: string): boolean {
    return this.rules.parked?.some((pattern) => matchesGlob(pattern, queue)) ?? false;
  }

  /** With no `endsAt`, a lifecycle ends at any component that never sends. */
  get ends(): Place[][] {
    if (this.rules.endsAt.length > 0) return this.rules.endsAt;
    const { receivers, senders } = this.ledger.flow;
    const leaves = [...receivers].filter((name) => !senders.has(name)).sort();
    return [leaves.map((component) => ({ component, where: null, bit: 0 }))];
  }
}
