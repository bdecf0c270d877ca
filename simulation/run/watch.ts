import type { Ledger } from '../../ledger/fold/ledger.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import type { LifecycleCounts } from '../../ledger/tracker/counts.js';
import type { JudgedScope, LiveJudge, LiveState } from '../../ledger/tracker/live-judge.js';
import { RunTracker } from '../../ledger/tracker/run-tracker.js';
import { LifecycleTracker } from '../../ledger/tracker/tracker.js';
import { RecentLatency } from '../../constraints/recent-latency.js';
import type { Heartbeat } from '../../schemas/generated.js';
import type { Observation } from '../../schemas/observation.js';

/** What the Simulation last saw of the system, apart from its observations. */
export interface Surroundings extends Pick<LiveState, 'queues' | 'disruptions'> {
  /** The latest heartbeat of each process that is running and not paused. */
  heartbeats: readonly Heartbeat[];
  /** The Simulation's own incarnation, which sends the workload and has no heartbeat. */
  ownIncarnation: string;
}

const leastRetentionMs = 30_000;
const maxRetained = 100_000;
const history = { lifecycles: 10_000, ordinary: 0, ageMs: Infinity };

/**
 * The Simulation's use of the lifecycle tracker. It tells a run how long to wait for the system, and gives the samples
 * their `lifecycles` and `latency`. A run keeps every lifecycle. A system that is kept going has its old ones closed.
 */
export class Watch {
  readonly tracker: RunTracker | LifecycleTracker;
  /** The same tracker, if it is one that closes old lifecycles. */
  readonly closingTracker: LifecycleTracker | undefined;
  /** Which lifecycles belong to this run. */
  readonly scope: JudgedScope = {};
  readonly latency = new RecentLatency();
  /** When something last happened to a lifecycle of this run. */
  activeAtMs = 0;
  readonly #ledger: Ledger;
  #state: LiveState | undefined;

  constructor(ledger: Ledger, rules: LifecycleRules, isEndless = false) {
    const limits = {
      retentionMs: Math.max(leastRetentionMs, 3 * rules.withinMs),
      maxOpen: maxRetained,
      history,
    };
    this.#ledger = ledger;
    this.closingTracker = isEndless ? new LifecycleTracker(ledger, rules, limits) : undefined;
    this.tracker = this.closingTracker ?? new RunTracker(ledger, rules);
    this.tracker.on('ended', (elapsedMs, nowMs) => this.latency.add(elapsedMs, nowMs));
  }

  /** How many lifecycles may still move on. */
  get open(): number {
    return this.tracker.open.size;
  }

  /** The keys of the lifecycles that have succeeded. */
  get done(): RunTracker['ended'] {
    return this.tracker.ended;
  }

  /** How long a silent lifecycle is kept. */
  get memoryMs(): number {
    return this.closingTracker?.retentionMs ?? Infinity;
  }

  /** Whether the key is that of a lifecycle of this run. */
  has(key: string): boolean {
    return this.scope.cutoffMs === undefined
      ? this.#ledger.has(key)
      : this.done.has(key) || this.tracker.open.has(key);
  }

  take(rows: readonly Observation[], nowMs: number): void {
    this.tracker.take(rows, nowMs);
  }

  /** No adapter sees a loss at the broker. It shows only in the queues, so the tracker needs their state. */
  see({ heartbeats, ownIncarnation, ...atBroker }: Surroundings): void {
    for (const heartbeat of heartbeats) this.#ledger.hear(heartbeat);
    this.#state = {
      ...atBroker,
      alive: [ownIncarnation, ...heartbeats.map(({ incarnation }) => incarnation)],
    };
  }

  /** Brings `open`, `done` and `activeAtMs` up to date. */
  refresh(nowMs: number): void {
    if (this.tracker.refresh(nowMs, this.scope)) this.activeAtMs = nowMs;
  }

  lifecycles(nowMs: number): LifecycleCounts {
    this.refresh(nowMs);
    this.tracker.review(nowMs, this.#liveState);
    return this.tracker.counts;
  }

  /** Closes the lifecycles that have long been silent. */
  retire(nowMs: number): void {
    this.closingTracker?.closeSilent(nowMs, this.#liveState);
  }

  judge(): LiveJudge {
    return this.tracker.judge(this.#liveState);
  }

  get #liveState(): LiveState {
    return { alive: [], ...this.#state, ...this.scope };
  }
}
