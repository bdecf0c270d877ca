import { refill } from '../../../base/sets.js';
import type { LifecycleRules } from '../../../ledger/context/judging-context.js';
import { Ledger, type SavedLedger } from '../../../ledger/fold/ledger.js';
import { asDoubt, emptyTally, type Tally } from '../../../ledger/outcome.js';
import { type TracedLifecycle, viewOf } from '../../../ledger/trace/lifecycle-view.js';
import { traceFrom } from '../../../ledger/trace/trace.js';
import type { ClosedLifecycles } from '../../../ledger/tracker/closed-lifecycles.js';
import type { LiveState } from '../../../ledger/tracker/live-judge.js';
import { QueueEvidence, type SavedQueueEvidence } from '../../../ledger/tracker/queue-evidence.js';
import { type Counted, countsOf, type LifecycleCounts } from '../../../ledger/tracker/counts.js';
import type { TrackerLimits } from '../../../ledger/tracker/held-keys.js';
import { LifecycleTracker, type SavedTracker } from '../../../ledger/tracker/tracker.js';
import { RecentLatency } from '../../../constraints/recent-latency.js';
import type { Heartbeat, ObservationBatch, PartitionSummary, RunState } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import { isBundleKey } from '../../../schemas/origin.js';
import { owns, type Partition, type PartPositions, type Split } from '../../../schemas/partition.js';
import { adapterStateIn } from '../../../schemas/adapter-state.js';
import { unstatedRules, withConditionsOpen } from './rules.js';

export interface LiveLedgerSettings extends TrackerLimits {
  /** The partition whose lifecycles it keeps. If this is left out, it keeps them all. */
  own?: Partition & Split;
  /** The rules that the user has stated. They outrank those that are stored or sent. */
  rules?: LifecycleRules | undefined;
}

type KnownToRun = Pick<RunState, 'disruptions' | 'final'>;
type Summary = Pick<PartitionSummary, 'counted' | 'open' | 'missing'>;

/** This is stored, so the names of the fields must stay. */
export interface SavedLiveLedger extends SavedTracker {
  ledger: SavedLedger;
  rules: LifecycleRules;
  runState?: KnownToRun;
  queues?: SavedQueueEvidence;
  keys: SavedTracker['keys'] & { heardAtMs: Map<string, number>; others: Map<number, Summary> };
}

/** The order in which a partition's summary lists its counts. */
const tallyNames = Object.keys(emptyTally()) as (keyof Tally)[];

/**
 * The Tool's ledger and lifecycle tracker for one system. It adds what only the Tool needs: it forgets processes that
 * have long been silent, includes the counts of the other partitions, and can be saved and restored.
 */
export class LiveLedger {
  /** The end-to-end latency of the lifecycles that have just succeeded. */
  readonly latency = new RecentLatency();
  readonly queues = new QueueEvidence();
  readonly readings = this.queues.readings;
  readonly flow: Ledger['flow'];
  /** Whether the last sweep left silent lifecycles for the next. */
  hasMoreToClose = false;
  readonly #ledger: Ledger;
  readonly #tracker: LifecycleTracker;
  readonly #hasStatedRules: boolean;
  /** The latest summary from each other partition. */
  readonly #others = new Map<number, Summary>();
  /** When each incarnation was last heard of. */
  readonly #heardAtMs = new Map<string, number>();
  #runState: KnownToRun = { disruptions: [], final: null };
  #sweptAtMs = -Infinity;

  constructor({ own, rules, ...limits }: LiveLedgerSettings) {
    this.#hasStatedRules = rules !== undefined;
    this.#ledger = new Ledger({
      owns: own && ((key) => owns(own, key)),
      view: rules && withConditionsOpen(rules),
    });
    this.flow = this.#ledger.flow;
    this.#tracker = new LifecycleTracker(this.#ledger, rules ?? unstatedRules, limits, own);
    this.#tracker.on('ended', (elapsedMs, nowMs) => this.latency.add(elapsedMs, nowMs));
  }

  get rules(): LifecycleRules {
    return this.#tracker.rules;
  }

  set rules(rules: LifecycleRules) {
    if (!this.#hasStatedRules) this.#tracker.rules = rules;
  }

  set runState({ disruptions, final }: KnownToRun) {
    if (this.#runState.final) return;
    this.#runState = { disruptions, final };
    if (final) this.readings.finish(final.queues);
  }

  /** From when on every batch that was sent has reached the Tool. */
  set listeningSinceMs(atMs: number) {
    this.#tracker.watermarks.listeningSinceMs = atMs;
  }

  /** The closed lifecycles of this partition. */
  get closed(): ClosedLifecycles {
    return this.#tracker.closed;
  }

  /** How many of this partition's losses, or doubts, had stood for between two and seven minutes at the last sweep. */
  standing(group: 'lost' | 'unknown'): number {
    return this.closed.counts.standingAt(group, this.#sweptAtMs);
  }

  /** The components of each entry of `endsAt`, or those that are taken for ends because they never publish. */
  get ends(): { areStated: boolean; components: string[][] } {
    const { ends } = this.#tracker.judge({ alive: [] }).context;
    return {
      areStated: this.rules.endsAt.length > 0,
      components: ends.map((places) => places.map(({ component }) => component)),
    };
  }

  /** For each process with observations that are overdue, the number of the observation after the last of those. */
  get gapEnds(): [incarnation: string, end: number][] {
    return [...this.#tracker.watermarks.gapsIn(this.#ledger.incarnations)].map(([id, { end }]) => [id, end]);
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
    const { standing, atGuessedEnds } = this.closed.counts;
    return {
      counted: [...tallyNames.map((name) => standing[name]), atGuessedEnds],
      open: this.openCount,
      missing: this.missing,
      flow: this.flow.facts,
    };
  }

  takeSummary({ partition, counted, open, missing, flow }: PartitionSummary): void {
    this.#others.set(partition, { counted, open, missing });
    this.flow.addFacts(flow);
  }

  /** Returns the observations that were new. */
  add(batch: ObservationBatch, nowMs: number, part?: PartPositions): Observation[] {
    // A run that has been judged goes on to stop its processes, which must not look like the cause of anything.
    if (this.#runState.final) return [];
    this.#tracker.watermarks.join(this.#ledger.incarnation(batch.incarnation), batch.first, nowMs);
    const rows = this.#ledger.add(batch, nowMs, part);
    this.#tracker.take(rows, nowMs);
    this.queues.take(batch, rows, nowMs);
    this.#heardAtMs.set(batch.incarnation, nowMs);
    // A delivery is also news of its sender.
    let lastSender = '';
    for (const { originIncarnation: sender } of rows)
      if (sender !== '' && sender !== lastSender) this.#heardAtMs.set((lastSender = sender), nowMs);
    return rows;
  }

  /** Takes in something about the broker that the user has stated, and no adapter has observed. */
  declare(row: Observation): void {
    this.topology.learn(row);
    this.queues.learn(row);
  }

  hear(heartbeat: Heartbeat, nowMs: number): void {
    if (this.#runState.final) return;
    this.#tracker.watermarks.join(this.#ledger.incarnation(heartbeat.incarnation), heartbeat.observed, nowMs);
    this.queues.hear(heartbeat, nowMs);
    this.#ledger.incarnation(heartbeat.incarnation).isStalled = heartbeat.components.some(
      ({ state }) => adapterStateIn(state)?.isStalled,
    );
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
    this.#tracker.review(nowMs, this.#stateOf(alive));
    const counts = this.#tracker.counts;
    const elsewhere = countsOf(this.#withOthers(), this.#openElsewhere);
    for (const name of Object.keys(counts) as (keyof LifecycleCounts)[]) counts[name] += elsewhere[name];
    counts.open -= countsOf(this.#withOthers(this.closed.counts), 0).overdue;
    return counts;
  }

  /** All lifecycles by their class, as of the last sweep. Those that another partition has not closed are unknown. */
  tally(alive: Iterable<string>): Tally {
    const own = this.#tracker.tally(this.#sweptAtMs, this.#stateOf(alive));
    const { standing: tally } = this.#withOthers({ standing: own, atGuessedEnds: 0 });
    tally.emitted += this.#openElsewhere;
    tally.unknown += this.#openElsewhere;
    return tally;
  }

  /** How many lifecycles of all partitions are open, and how the closed ones stand. This judges none, and so is cheap. */
  get totals(): Tally & { open: number } {
    return { ...this.#withOthers(this.closed.counts).standing, open: this.openCount + this.#openElsewhere };
  }

  /** Returns a function that gives an open or a kept lifecycle with its steps, and the time at which it began. */
  tracer(alive: Iterable<string>): (key: string) => { traced: TracedLifecycle; startMs: number } | undefined {
    const judge = this.#tracker.judge(this.#stateOf(alive));
    return (key) => {
      const kept = this.closed.kept.get(key);
      const judgement =
        isBundleKey(key) || kept?.stepCount === 0 ? undefined : judge.judgementOf(key, kept?.overdueAtMs);
      const outcome = kept?.outcome ?? (judgement && asDoubt(judgement.outcome));
      if (!outcome) return undefined;
      const {
        steps = [],
        neverHappened = [],
        unmet = [],
      } = judgement ? traceFrom(key, { ...judgement, outcome }, judge.context) : {};
      return {
        traced: { ...viewOf(key, outcome, kept?.closedAtMs), steps, neverHappened, unmet },
        startMs: judgement?.source.startMs ?? kept?.closedAtMs ?? 0,
      };
    };
  }

  /** Whether the lifecycle was counted, and is among the latest of those that are no longer kept. */
  wasForgotten(key: string): boolean {
    return this.#tracker.wasForgotten(key);
  }

  /** Closes the lifecycles that have fallen silent, and forgets the queues and processes that are no longer in use. */
  sweep(alive: readonly string[], nowMs: number): void {
    this.#sweptAtMs = nowMs;
    this.queues.settle(alive, nowMs);
    this.hasMoreToClose = !this.#tracker.closeSilent(nowMs, this.#stateOf(alive));
    for (const id of alive) this.#ledger.incarnations.get(id)?.forgetDistantPast();
    this.#ledger.forgetIdle();
    if (this.hasMoreToClose) return;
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
      runState: this.#runState,
      queues: this.queues.save(),
      ...rest,
      keys: { ...keys, heardAtMs: this.#heardAtMs, others: this.#others },
    };
  }

  restore(saved: SavedLiveLedger): void {
    this.#ledger.restore(saved.ledger);
    this.rules = saved.rules;
    if (saved.runState) this.runState = saved.runState;
    if (saved.queues) this.queues.restore(saved.queues);
    this.#tracker.restore(saved);
    const { heardAtMs, others } = saved.keys;
    refill({ heardAtMs: this.#heardAtMs, others: this.#others }, { heardAtMs, others });
  }

  get #openElsewhere(): number {
    return [...this.#others.values()].reduce((sum, { open }) => sum + open, 0);
  }

  #stateOf(alive: Iterable<string>): LiveState {
    const { disruptions, final } = this.#runState;
    return {
      alive: final?.answered ?? alive,
      disruptions,
      evidence: { of: this.queues, nowMs: this.#sweptAtMs },
    };
  }

  /** Adds the lifecycles that the other partitions have closed. */
  #withOthers(own: Counted = { standing: emptyTally(), atGuessedEnds: 0 }): Counted {
    const all = { standing: { ...own.standing }, atGuessedEnds: own.atGuessedEnds };
    for (const { counted } of this.#others.values()) {
      tallyNames.forEach((name, index) => (all.standing[name] += counted[index] ?? 0));
      all.atGuessedEnds += counted[tallyNames.length] ?? 0;
    }
    return all;
  }
}
