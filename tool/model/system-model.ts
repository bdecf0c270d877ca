import type { Tally } from '../../ledger/outcome.js';
import { groups } from '../../ledger/tracker/kept-lifecycles.js';
import type { SavedGauges } from '../../constraints/gauges.js';
import type { Constraint, Sample } from '../../constraints/variables.js';
import type { Edit as WireEdit, Heartbeat, ObservationBatch, Subscribe } from '../../schemas/generated.js';
import { everyEvent, isLifecycleId, isToolsId } from '../../schemas/model/default.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Classes } from '../../schemas/model/generated/model.js';
import type { Metamodel } from '../../schemas/model/metamodel.js';
import { type Scope, workloadComponent } from '../../schemas/routing.js';
import { type Containers, refill } from '../../base/sets.js';
import { ConstraintWatch } from './constraint-watch.js';
import { DefinitionsImporter } from './definitions-importer.js';
import { LifecycleAnnouncer, type News } from './lifecycles/announcer.js';
import { EventFeed } from './lifecycles/event-feed.js';
import { LifecycleElements } from './lifecycles/lifecycle-elements.js';
import { LiveLedger, type SavedLiveLedger, type LiveLedgerSettings } from './lifecycles/live-ledger.js';
import { UnfollowedFlow } from './lifecycles/unfollowed-flow.js';
import { Liveness, type LivenessSettings } from './liveness.js';
import type { Metamodels } from './metamodels/metamodels.js';
import { ElementWatch } from './element-watch.js';
import { OwnElements } from './elements/own-elements.js';
import { selectionOf } from './subscriptions/selection.js';
import { type SavedSnapshot, Snapshot } from './elements/snapshot.js';
import { checkedEdit } from './elements/checked-edit.js';
import { ChangeSubscription } from './subscriptions/subscription.js';
import type { StatedSystem } from './stated-system.js';
import { Traffic } from './traffic.js';
import {
  countingPartitionOf,
  type Partition,
  type PartPositions,
  sampleOneInOf,
  type Split,
  unsplit,
} from '../../schemas/partition.js';

export type ModelSettings = LivenessSettings & LiveLedgerSettings & Pick<StatedSystem, 'topology'>;

const maxSubscriptions = 200;
/** Keeping the counts up to date slows the Tool, so a sample has these in their place if no constraint reads them. */
const unreadCounts = { emitted: 0, succeeded: 0, open: 0, overdue: 0, lost: 0 };

export interface SavedModel {
  scope: Scope;
  snapshot: SavedSnapshot;
  ledger: SavedLiveLedger;
  gauges: SavedGauges;
  rest: Containers;
}

/**
 * Everything that the Tool knows of one version of one system, either within one run or outside any run.
 *
 * Three kinds of message feed it. Observations go to `ledger`, which counts lifecycles, and to `traffic`, which counts
 * messages. Heartbeats go to `liveness`, which knows which instances are up. Mutations go to `snapshot`, which holds
 * the system as elements of a metamodel; the Tool adds elements of its own there for components, instances, channels
 * and violated constraints. Each of these methods is given the instant, so that a replay of the same messages gives the
 * same state.
 *
 * For example, the first observation of `billing` receiving a message from `api` adds a `Channel` element between the
 * two, counts one delivery, and starts or continues the lifecycle of that message's event.
 */
export class SystemModel {
  readonly scope: Scope;
  readonly partition: Partition & Split;
  readonly snapshot = new Snapshot();
  readonly traffic = new Traffic();
  readonly ledger: LiveLedger;
  readonly lifecycles: LifecycleElements;
  readonly events = new EventFeed();
  readonly liveness: Liveness;
  readonly constraints: ConstraintWatch;
  readonly elementWatch: ElementWatch;
  heardAtMs = 0;
  readonly #metamodels: Metamodels;
  readonly #own: OwnElements;
  readonly #announcer: LifecycleAnnouncer;
  readonly #definitions: DefinitionsImporter | undefined;
  readonly #unfollowedFlow: UnfollowedFlow | undefined;
  /** The ids of the Tool's own elements. Those that it makes of lifecycles are many, and have a set of their own. */
  readonly #ownIds = new Set<string>();
  readonly #lifecycleIds = new Set<string>();
  /** The value says whether the subscription has a filter. */
  readonly #subscriptions = new Map<ChangeSubscription, boolean>();

  constructor(
    scope: Scope,
    settings: ModelSettings,
    constraints: readonly Constraint[],
    metamodels: Metamodels,
  ) {
    const { snapshot } = this;
    this.scope = scope;
    this.partition = settings.own ?? { partition: 1, ...unsplit };
    this.#metamodels = metamodels;
    this.ledger = new LiveLedger(settings);
    this.#definitions = settings.topology && new DefinitionsImporter(this.ledger, settings.topology);
    this.#unfollowedFlow =
      sampleOneInOf(this.partition) > 1 ? new UnfollowedFlow(this.ledger.flow) : undefined;
    this.#announcer = new LifecycleAnnouncer(this.ledger);
    this.lifecycles = new LifecycleElements(snapshot, this.ledger, sampleOneInOf(this.partition));
    this.#own = new OwnElements(snapshot, this.ledger.topology);
    this.liveness = new Liveness(this.#own, settings);
    this.constraints = new ConstraintWatch(snapshot, constraints);
    this.elementWatch = new ElementWatch(snapshot, metamodels);
    snapshot.on('change', ({ change: { id, op } }) => {
      if (isToolsId(id))
        (isLifecycleId(id) ? this.#lifecycleIds : this.#ownIds)[op === 'remove' ? 'delete' : 'add'](id);
    });
  }

  /** Whether the model holds something that a user still needs, so that it must be kept though its system is silent. */
  get isNeeded(): boolean {
    const elements = [...this.snapshot.counts.values()].reduce((sum, count) => sum + count, 0);
    const hasUsersElements = elements > this.#ownIds.size + this.#lifecycleIds.size;
    return (
      this.ledger.openCount > 0 || this.#subscriptions.size > 0 || (hasUsersElements && this.scope.run === '')
    );
  }

  /** Whether someone may yet ask for one of its lifecycles by name. A run has its own recording for that. */
  get hasHistory(): boolean {
    const { kept } = this.ledger.closed;
    return this.scope.run === '' && groups.some((group) => group !== 'ordinary' && kept.in(group).size > 0);
  }

  /** Applies a user's edits, and returns how many elements changed. Throws a Refusal if they do not fit. */
  mutate(metamodel: Metamodel, mutations: readonly WireEdit[], nowMs: number): number {
    const changed = this.snapshot.apply(
      mutations.map((each) => checkedEdit(metamodel, each)),
      'mutation',
    );
    this.elementWatch.check(nowMs);
    return changed;
  }

  /** Throws a Refusal if the terms are invalid, or the system has too many subscriptions. */
  subscribe(terms: Pick<Subscribe, 'class' | 'operations' | 'filter' | 'expiresInMs'>): ChangeSubscription {
    if (this.#subscriptions.size >= maxSubscriptions)
      throw new Refusal(`A system can have at most ${maxSubscriptions} subscriptions.`);
    const [source, name] =
      terms.class === everyEvent ? [this.events, 'eventsim.SimpleEvent'] : [this.snapshot, terms.class];
    const selects = selectionOf(this.#metamodels, name, terms.filter);
    const subscription: ChangeSubscription = new ChangeSubscription(source, selects, terms, () =>
      this.#subscriptions.delete(subscription),
    );
    this.#subscriptions.set(subscription, terms.filter !== null);
    return subscription;
  }

  /** A new metamodel can change which elements fit a filter, through a default, and which violate a constraint. */
  metamodelsChanged(): void {
    this.elementWatch.reconsider();
    for (const [subscription, hasFilter] of this.#subscriptions)
      if (hasFilter) subscription.end('the metamodels have changed');
  }

  beat(heartbeat: Heartbeat, nowMs: number): void {
    this.liveness.beat(heartbeat, nowMs);
    this.ledger.hear(heartbeat, nowMs);
    this.constraints.gauges.takeHeartbeat(heartbeat);
  }

  check(queues: Sample['queues'], nowMs: number): void {
    const { ledger, constraints } = this;
    constraints.check(this.liveness.heartbeats, () => ({
      timeMs: nowMs,
      queues,
      lifecycles: constraints.readsLifecycles ? ledger.lifecycles(this.alive, nowMs) : unreadCounts,
      latency: ledger.latency.at(nowMs),
    }));
  }

  observe(batch: ObservationBatch, nowMs: number, part?: PartPositions): void {
    const { partition, partitions, followed } = this.partition;
    const rows = this.ledger.add(batch, nowMs, part);
    this.#unfollowedFlow?.take(rows, batch.incarnation);
    if (partitions > 1) this.ledger.queues.learnRetriesOfEveryKey(rows, nowMs);
    this.#definitions?.take(rows);
    if (part) this.constraints.gauges.takeLatencies(rows, nowMs);
    else this.constraints.gauges.take(batch, rows, nowMs);
    const counted =
      partitions === 1 ? rows : rows.filter((row) => countingPartitionOf(row, partitions) === partition);
    this.traffic.take(counted, nowMs);
    if (counted.length < (part?.length ?? rows.length)) this.traffic.hear(batch.components, nowMs);
    this.events.take(rows, batch.incarnation, part ? { partition, partitions } : { partitions, followed });
    this.#own.observe(rows);
    if (batch.ending) this.liveness.depart(batch.incarnation);
  }

  /** Closes the lifecycles that have fallen silent. Returns what the first partition must be told, if this is another. */
  sweep(nowMs: number, maxAnnounced?: number): News | undefined {
    const { alive } = this;
    this.#definitions?.update();
    this.ledger.sweep(alive, nowMs);
    const news = this.#announcer.takeNews(alive, maxAnnounced);
    if (this.partition.partition > 1) return news;
    if (news) this.lifecycles.take(1, news);
    this.lifecycles.count(nowMs);
    return undefined;
  }

  /** The Tool heard nothing during its own outage, so that time must not count as the system's silence. */
  discountOutage(nowMs: number, outageMs: number): void {
    this.heardAtMs = Math.min(nowMs, this.heardAtMs + outageMs);
    this.traffic.discountOutage(nowMs, outageMs);
    this.liveness.discountOutage(nowMs);
    this.ledger.discountOutage(nowMs, outageMs);
  }

  /** Saves all but the elements and the lifecycles, which are too many and are saved in pieces. */
  save(): SavedModel {
    return {
      scope: this.scope,
      snapshot: this.snapshot.save(),
      ledger: this.ledger.save(),
      gauges: this.constraints.gauges.save(),
      rest: { ...this.#containers, ...this.liveness.save() },
    };
  }

  restore({ snapshot, ledger, gauges, rest }: SavedModel): void {
    this.snapshot.restore(snapshot);
    this.ledger.restore(ledger);
    this.liveness.restore(rest);
    refill(this.#containers, rest);
    this.constraints.restore(gauges, this.#ownIds);
  }

  endSubscriptions(reason: string): void {
    for (const subscription of this.#subscriptions.keys()) subscription.end(reason);
  }

  get #containers(): Containers {
    const parts = [this.#own, this.elementWatch, this.#announcer, this.lifecycles];
    const own = { traffic: this.traffic.components, ownIds: this.#ownIds, lifecycleIds: this.#lifecycleIds };
    return Object.assign(own, ...parts.map(({ containers }) => containers)) as Containers;
  }

  /** The incarnations whose heartbeats are still coming. */
  get alive(): string[] {
    return this.liveness.heartbeats.map((heartbeat) => heartbeat.incarnation);
  }

  /** The components that are stated as ends, or that have sent a message, and of which no heartbeat has ever come. */
  get unheardComponents(): string[] {
    const components = this.elementsOf('EPA');
    const heard = new Set(components.filter(({ hasAdapter }) => hasAdapter).map(({ name }) => name));
    const ends = this.ledger.rules.endsAt.flat().map(({ component }) => component);
    const known = new Set([...ends, ...components.map(({ name }) => name)]);
    return [...known].filter((name) => !heard.has(name) && name !== workloadComponent);
  }

  /** The elements of this class that the Tool made itself. Users' elements are left out. */
  elementsOf<Name extends keyof Classes>(name: Name): Classes[Name][] {
    return [...this.#ownIds].flatMap((id) => {
      const element = this.snapshot.get(id);
      return element?.type.name === name
        ? [element.type.decode(element.payload) as unknown as Classes[Name]]
        : [];
    });
  }

  tally(): Tally {
    return this.ledger.tally(this.alive);
  }
}
