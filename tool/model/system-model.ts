import type { Tally } from '../../ledger/outcome.js';
import type { SavedGauges } from '../../constraints/gauges.js';
import type { Constraint, Sample } from '../../constraints/variables.js';
import type { Edit as WireEdit, Heartbeat, ObservationBatch, Subscribe } from '../../schemas/generated.js';
import { classOfToolsId, isToolsId } from '../../schemas/model/default.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Classes } from '../../schemas/model/generated/model.js';
import type { Metamodel } from '../../schemas/model/metamodel.js';
import type { Scope } from '../../schemas/routing.js';
import { type Containers, refill } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import { ConstraintWatch } from './constraint-watch.js';
import { LiveLedger, type SavedLiveLedger, type LiveLedgerSettings } from './live-ledger.js';
import { Liveness, type LivenessSettings } from './liveness.js';
import type { Metamodels } from './metamodels/metamodels.js';
import { ElementWatch } from './element-watch.js';
import { OwnElements } from './elements/own-elements.js';
import { selectionOf } from './subscriptions/selection.js';
import { type SavedSnapshot, Snapshot } from './elements/snapshot.js';
import { containedBy, type ElementEdit, editOf } from './elements/stored.js';
import { ChangeSubscription } from './subscriptions/subscription.js';
import { Traffic } from './traffic.js';
import { countingPartitionOf, type Partition, type PartPositions } from '../../schemas/partition.js';

export type ModelSettings = LivenessSettings & LiveLedgerSettings;

const maxIdLength = 1024;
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

function checkedEdit(metamodel: Metamodel, { op, class: name, id, version, payload }: WireEdit): ElementEdit {
  if (id === '' || id.length > maxIdLength) throw new Refusal(`An id has 1 to ${maxIdLength} characters.`);
  if (version < 0) throw new Refusal(`The version of ${quoted(id)} is negative.`);
  const edit = op === 'remove' ? { id, version } : editOf(metamodel.classNamed(name), id, version, payload);
  const reserved = [id, ...containedBy(edit.element)].find(isToolsId);
  if (reserved !== undefined)
    throw new Refusal(
      `Ids with @ in front are the Tool's. ${quoted(reserved)} can be referred to, but not changed or contained.`,
    );
  for (const [slot, targets] of edit.element?.links ?? []) {
    const misfit = targets.find(
      (target) =>
        isToolsId(target) && slot.target !== '' && !classOfToolsId(target)?.lineage.has(slot.target),
    );
    if (misfit !== undefined)
      throw new Refusal(
        `${quoted(slot.name)} takes a ${slot.type}, and the Tool has none with the id ${quoted(misfit)}.`,
      );
  }
  return edit;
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
  readonly partition: Partition;
  readonly snapshot = new Snapshot();
  readonly traffic = new Traffic();
  readonly ledger: LiveLedger;
  readonly liveness: Liveness;
  readonly constraints: ConstraintWatch;
  readonly elementWatch: ElementWatch;
  heardAtMs = 0;
  readonly #metamodels: Metamodels;
  readonly #own: OwnElements;
  readonly #ownIds = new Set<string>();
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
    this.partition = settings.own ?? { partition: 1, partitions: 1 };
    this.#metamodels = metamodels;
    this.ledger = new LiveLedger(settings);
    this.#own = new OwnElements(snapshot, this.ledger.topology);
    this.liveness = new Liveness(this.#own, settings);
    this.constraints = new ConstraintWatch(snapshot, constraints);
    this.elementWatch = new ElementWatch(snapshot, metamodels);
    snapshot.on(
      'change',
      ({ change: { id, op } }) => isToolsId(id) && this.#ownIds[op === 'remove' ? 'delete' : 'add'](id),
    );
  }

  /** Whether the model holds something that a user still needs, so that it must be kept though its system is silent. */
  get isNeeded(): boolean {
    const hasUsersElements =
      [...this.snapshot.counts.values()].reduce((sum, count) => sum + count, 0) > this.#ownIds.size;
    return (
      this.ledger.openCount > 0 || this.#subscriptions.size > 0 || (hasUsersElements && this.scope.run === '')
    );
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
    const selects = selectionOf(this.#metamodels, terms.class, terms.filter);
    const subscription: ChangeSubscription = new ChangeSubscription(this.snapshot, selects, terms, () =>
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
    const { partition, partitions } = this.partition;
    const rows = this.ledger.add(batch, nowMs, part);
    if (part) this.constraints.gauges.takeLatencies(rows, nowMs);
    else this.constraints.gauges.take(batch, rows, nowMs);
    this.traffic.take(
      partitions === 1 ? rows : rows.filter((row) => countingPartitionOf(row, partitions) === partition),
      nowMs,
    );
    for (const row of rows) this.#own.observe(row);
    if (batch.ending) this.liveness.depart(batch.incarnation);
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
    const parts = [this.#own, this.elementWatch].map(({ containers }) => containers);
    return Object.assign({ traffic: this.traffic.components, ownIds: this.#ownIds }, ...parts) as Containers;
  }

  /** The incarnations whose heartbeats are still coming. */
  get alive(): string[] {
    return this.liveness.heartbeats.map((heartbeat) => heartbeat.incarnation);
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
