import { refill } from '../../base/sets.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import { Ledger, type SavedLedger } from '../../ledger/fold/ledger.js';
import { emptyTally, type Tally } from '../../ledger/outcome.js';
import { countsOf, type LifecycleCounts } from '../../ledger/tracker/counts.js';
import type { TrackerLimits } from '../../ledger/tracker/held-keys.js';
import { LifecycleTracker, type SavedTracker } from '../../ledger/tracker/tracker.js';
import { RecentLatency } from '../../constraints/recent-latency.js';
import type { Heartbeat, ObservationBatch, PartitionSummary } from '../../schemas/generated.js';
import type { Observation } from '../../schemas/observation.js';
import { owns, type Partition, type PartPositions } from '../../schemas/partition.js';

export interface LiveLedgerSettings extends TrackerLimits {
  /** The partition whose lifecycles it keeps. If this is left out, it keeps them all. */
  own?: Partition;
}

type Summary = Pick<PartitionSummary, 'counted' | 'open' | 'missing'>;

/** This is stored, so the names of the fields must stay. */
export interface SavedLiveLedger extends SavedTracker {
  ledger: SavedLedger;
  rules: LifecycleRules;
  keys: SavedTracker['keys'] & { heardAtMs: Map<string, number>; others: Map<number, Summary> };
}

/** The order in which a partition's summary lists its counts. */
const tallyNames = Object.keys(emptyTally()) as (keyof Tally)[];

/** Only a run sends rules. Without a `within`, no lifecycle is called lost before it is closed. */
const unstatedRules: LifecycleRules = {
  key: null,
  endsAt: [],
  mayEndAt: [],
  parked: null,
  valid: null,
  withinMs: Infinity,
  earlyAckers: [],
  sources: null,
  componentKeys: [],
  queueKeys: [],
  bodies: [],
  group: null,
};

/**
 * The Tool's ledger and lifecycle tracker for one system. It adds what only the Tool needs: it forgets processes that
 * have long been silent, includes the counts of the other partitions, and can be saved and restored.
 */
export class LiveLedger {
  /** The end-to-end latency of the lifecycles that have just succeeded. */
  readonly latency = new RecentLatency();
  readonly #ledger: Ledger;
  readonly #tracker: LifecycleTracker;
  /** The latest summary from each other partition. */
  readonly #others = new Map<number, Summary>();
  /** When each incarnation was last heard of. */
  readonly #heardAtMs = new Map<string, number>();
  #sweptAtMs = -Infinity;

  constructor({ own, ...limits }: LiveLedgerSettings) {
    this.#ledger = new Ledger({ owns: own && ((key) => owns(own, key)) });
    this.#tracker = new LifecycleTracker(this.#ledger, unstatedRules, limits);
    this.#tracker.on('succeeded', (elapsedMs, nowMs) => this.latency.add(elapsedMs, nowMs));
  }

  set rules(rules: LifecycleRules) {
    this.#tracker.rules = rules;
  }

  /** The closed lifecycles of this partition. */
  get closed(): Readonly<Tally> {
    return this.#tracker.closed.standing;
  }

  /** The lifecycles of this partition that were closed as lost or unknown, and then moved again. */
  get withdrawn(): Readonly<Tally> {
    return this.#tracker.closed.withdrawn;
  }

  /** How many of this partition's losses had stood for between two and seven minutes at the last sweep. */
  get standingLosses(): number {
    return this.#tracker.closed.standingLossesAt(this.#sweptAtMs);
  }

  /** How many lifecycles of this partition have not been closed yet. */
  get openCount(): number {
    return this.#tracker.heldCount;
  }

  get topology(): Ledger['topology'] {
    return this.#ledger.topology;
  }

  /** The steps of the lifecycles are too many for `save`, and are saved in pieces through this. */
  get store(): Pick<Ledger, 'saveLifecycles' | 'restoreLifecycles'> {
    return this.#ledger;
  }

  /** How many observations we know were made, and have not received. */
  get missing(): number {
    return [...this.#ledger.incarnations.values()].reduce((sum, each) => sum + each.missing(), 0);
  }

  /** Every partition misses the whole of a lost batch, so this is their maximum and not their sum. */
  get missingAnywhere(): number {
    return Math.max(this.missing, ...[...this.#others.values()].map(({ missing }) => missing));
  }

  get partitionsHeard(): number[] {
    return [...this.#others.keys()];
  }

  /** What this partition tells the others. */
  get summary(): Summary & Pick<PartitionSummary, 'flow'> {
    return {
      counted: tallyNames.map((name) => this.closed[name]),
      open: this.openCount,
      missing: this.missing,
      flow: this.#ledger.flow.facts,
    };
  }

  takeSummary({ partition, counted, open, missing, flow }: PartitionSummary): void {
    this.#others.set(partition, { counted, open, missing });
    this.#ledger.flow.addFacts(flow);
  }

  /** Returns the observations that were new. */
  add(batch: ObservationBatch, nowMs: number, part?: PartPositions): Observation[] {
    const rows = this.#ledger.add(batch, nowMs, part);
    this.#tracker.take(rows, nowMs);
    this.#heardAtMs.set(batch.incarnation, nowMs);
    // A delivery is also news of its sender.
    let lastSender = '';
    for (const { originIncarnation: sender } of rows)
      if (sender !== '' && sender !== lastSender) this.#heardAtMs.set((lastSender = sender), nowMs);
    return rows;
  }

  hear(heartbeat: Heartbeat, nowMs: number): void {
    this.#ledger.hear(heartbeat);
    this.#heardAtMs.set(heartbeat.incarnation, nowMs);
  }

  /**
   * The counts that constraints read. Another partition's lifecycles count as under way until it has closed them. A
   * closed lifecycle is no longer `open`, or a bound on the backlog would in the end be broken for good.
   *
   * This judges each lifecycle as it moves, and so costs more than a sweep, which judges it once.
   */
  lifecycles(alive: Iterable<string>, nowMs: number): LifecycleCounts {
    this.#tracker.refresh(nowMs);
    this.#tracker.review(nowMs, { alive });
    const counts = this.#tracker.counts;
    const elsewhere = countsOf(this.#withOthers(emptyTally()), this.#openElsewhere);
    for (const name of Object.keys(counts) as (keyof LifecycleCounts)[]) counts[name] += elsewhere[name];
    const { lost, unknown } = this.#withOthers({ ...this.closed });
    counts.open -= lost + unknown;
    return counts;
  }

  /** All lifecycles by their class, as of the last sweep. Those that another partition has not closed are unknown. */
  tally(alive: Iterable<string>): Tally {
    const tally = this.#withOthers(this.#tracker.tally(this.#sweptAtMs, { alive }));
    tally.emitted += this.#openElsewhere;
    tally.unknown += this.#openElsewhere;
    return tally;
  }

  /** Closes the lifecycles whose retention is over, and forgets the queues and processes that are no longer in use. */
  sweep(alive: Iterable<string>, nowMs: number): void {
    this.#sweptAtMs = nowMs;
    this.#tracker.closeSilent(nowMs, { alive });
    this.topology.forgetIdleQueues();
    for (const [id, heardAtMs] of this.#heardAtMs) {
      // After this long, the lifecycles that the process touched have been closed, unless they are still moving.
      if (nowMs - heardAtMs <= 3 * this.#tracker.retentionMs) continue;
      this.#heardAtMs.delete(id);
      this.#tracker.forgetIncarnation(id, heardAtMs);
    }
  }

  /** The Tool's own outage does not count as silence, since the observations were waiting in its queue. */
  discountOutage(nowMs: number, outageMs: number): void {
    this.#tracker.discountOutage(nowMs, outageMs);
    for (const [id, atMs] of this.#heardAtMs) this.#heardAtMs.set(id, Math.min(nowMs, atMs + outageMs));
  }

  save(): SavedLiveLedger {
    const { keys, ...rest } = this.#tracker.save();
    return {
      ledger: this.#ledger.save(),
      rules: this.#tracker.rules,
      ...rest,
      keys: { ...keys, heardAtMs: this.#heardAtMs, others: this.#others },
    };
  }

  restore(saved: SavedLiveLedger): void {
    this.#ledger.restore(saved.ledger);
    this.#tracker.rules = saved.rules;
    this.#tracker.restore(saved);
    const { heardAtMs, others } = saved.keys;
    refill({ heardAtMs: this.#heardAtMs, others: this.#others }, { heardAtMs, others });
  }

  get #openElsewhere(): number {
    return [...this.#others.values()].reduce((sum, { open }) => sum + open, 0);
  }

  /** Adds the lifecycles that the other partitions have closed. */
  #withOthers(tally: Tally): Tally {
    for (const { counted } of this.#others.values())
      tallyNames.forEach((name, index) => (tally[name] += counted[index] ?? 0));
    return tally;
  }
}
