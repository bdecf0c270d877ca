import { Judge } from '../../ledger/judge/judge.js';
import { Ledger, type SavedLedger } from '../../ledger/fold/ledger.js';
import { count, emptyTally, type Outcome, type Tally } from '../../ledger/outcome.js';
import { assumeAnswered, type LifecycleRules } from '../../ledger/context/judging-context.js';
import { RecentLatency } from '../../runtime/constraints/recent-latency.js';
import type { LiveLifecycles } from '../../runtime/constraints/variables.js';
import type { Heartbeat, ObservationBatch, PartitionSummary } from '../../schemas/generated.js';
import { owns, type Partition, type Placing } from '../../schemas/partition.js';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';
import { type Containers, refill } from '../../base/sets.js';
import { ObservationWatermarks } from '../../ledger/tracker/observation-watermarks.js';

export interface LiveLedgerSettings {
  /** A lifecycle is counted, and forgotten, once it has been silent this long. */
  retentionMs: number;
  maxOpen: number;
  /** Left out, it has all lifecycles. */
  own?: Partition;
}

type Summary = Pick<PartitionSummary, 'counted' | 'open' | 'missing'>;

const maxTransitMs = 1000;

const tallyNames = Object.keys(emptyTally()) as (keyof Tally)[];

export interface SavedLiveLedger {
  ledger: SavedLedger;
  rules: LifecycleRules;
  closed: Tally;
  keys: Containers;
}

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

/** The ledger of a system that never stops: it counts each lifecycle once, in bounded memory. */
export class LiveLedger {
  rules = unstatedRules;
  /** End to end, of lifecycles as they are counted. */
  readonly latency = new RecentLatency();
  readonly #ledger: Ledger;
  readonly #owns: (key: string) => boolean;
  /** The latest from each other partition. */
  readonly #others = new Map<number, Summary>();
  readonly #settings: LiveLedgerSettings;
  readonly #closed = emptyTally();
  /** Longest silent first. */
  readonly #open = new Map<string, number>();
  /** Keys that were counted, so that a straggler doesn't start them again. */
  readonly #counted = new Set<string>();
  readonly #heardAtMs = new Map<string, number>();
  readonly #arrears = new ObservationWatermarks();

  constructor(settings: LiveLedgerSettings) {
    const { own } = settings;
    this.#settings = settings;
    this.#owns = (key) => !own || owns(own, key);
    this.#ledger = new Ledger({ owns: this.#owns });
  }

  get closed(): Readonly<Tally> {
    return this.#closed;
  }

  get topology(): Ledger['topology'] {
    return this.#ledger.topology;
  }

  get store(): Pick<Ledger, 'saveLifecycles' | 'restoreLifecycles'> {
    return this.#ledger;
  }

  get openCount(): number {
    return this.#open.size;
  }

  /** Of all partitions. */
  get lifecycles(): LiveLifecycles {
    const { emitted, succeeded, lost, unknown } = this.#countedAnywhere;
    const open = this.#open.size + this.#openElsewhere;
    return { emitted: emitted + open, succeeded, open, overdue: lost + unknown, lost };
  }

  /** Observations that we know were made and have not seen. */
  get missing(): number {
    return [...this.#ledger.incarnations.values()].reduce(
      (sum, incarnation) => sum + incarnation.missing(),
      0,
    );
  }

  /** Each partition misses a lost batch, so theirs don't add up. */
  get missingAnywhere(): number {
    return Math.max(this.missing, ...[...this.#others.values()].map(({ missing }) => missing));
  }

  get partitionsHeard(): number[] {
    return [...this.#others.keys()];
  }

  get summary(): Summary & Pick<PartitionSummary, 'flow'> {
    let open = 0;
    for (const key of this.#open.keys()) if (!isBundleKey(key)) open++;
    return {
      counted: tallyNames.map((name) => this.#closed[name]),
      open,
      missing: this.missing,
      flow: this.#ledger.flow.facts,
    };
  }

  hearOf({ partition, counted, open, missing, flow }: PartitionSummary): void {
    this.#others.set(partition, { counted, open, missing });
    this.#ledger.flow.hear(flow);
  }

  /** Returns the observations that were new. */
  add(batch: ObservationBatch, nowMs: number, part?: Placing): Observation[] {
    const rows = this.#ledger.add(batch, nowMs, part);
    let [lastOrigin, lastKey] = ['', ''];
    this.#heardAtMs.set(batch.incarnation, nowMs);
    for (const row of rows) {
      if (row.originIncarnation !== '' && row.originIncarnation !== lastOrigin)
        this.#heardAtMs.set((lastOrigin = row.originIncarnation), nowMs);
      for (const key of row.keys) {
        if (key === lastKey) continue;
        lastKey = key;
        if (this.#open.get(key) === nowMs || !this.#owns(key)) continue;
        this.#open.delete(key);
        if (this.#counted.has(key)) this.#ledger.forget(key);
        else this.#open.set(key, nowMs);
      }
    }
    return rows;
  }

  heard({ incarnation: id, observed, components }: Heartbeat, nowMs: number): void {
    const incarnation = this.#ledger.incarnation(id);
    incarnation.expect(observed);
    for (const { name } of components) incarnation.components.add(name);
    this.#heardAtMs.set(id, nowMs);
  }

  /** The counted lifecycles, and the open ones as they stand. Those open in another partition are unknown. */
  tally(alive: Iterable<string>): Tally {
    const tally = this.#countedAnywhere;
    tally.emitted += this.#openElsewhere;
    tally.unknown += this.#openElsewhere;
    const judge = this.#judge(alive);
    for (const key of this.#open.keys()) {
      const outcome = isBundleKey(key) ? undefined : judge.outcomeOf(key);
      if (outcome) count(tally, provisional(outcome));
    }
    return tally;
  }

  sweep(alive: Iterable<string>, nowMs: number): void {
    const { retentionMs, maxOpen } = this.#settings;
    const patienceMs = Math.max(retentionMs, Number.isFinite(this.rules.withinMs) ? this.rules.withinMs : 0);
    const transitMs = Math.min(maxTransitMs, patienceMs / 4);
    const judge = this.#judge(alive, this.#arrears.owedAt(nowMs, transitMs, this.#ledger.incarnations));
    const bundles = [];
    for (const [key, activeAtMs] of this.#open) {
      const isDue = nowMs - activeAtMs >= patienceMs;
      if (!isDue && this.#open.size <= maxOpen) break;
      this.#open.delete(key);
      if (isBundleKey(key)) bundles.push(key);
      else this.#close(key, judge.outcomeOf(key), isDue, nowMs);
    }
    for (const key of bundles) this.#ledger.forget(key);
    this.topology.forgetIdleQueues();
    for (const key of this.#counted) {
      if (this.#counted.size <= maxOpen) break;
      this.#counted.delete(key);
    }
    for (const [id, heardAtMs] of this.#heardAtMs) {
      // By now every lifecycle that it could have touched has been counted.
      if (nowMs - heardAtMs <= 3 * patienceMs) continue;
      this.#heardAtMs.delete(id);
      this.#ledger.incarnations.delete(id);
    }
  }

  /** After the Tool's own outage, the rest of each lifecycle is still in the queue. */
  forgive(nowMs: number, outageMs: number): void {
    for (const times of [this.#open, this.#heardAtMs])
      for (const [key, atMs] of times) times.set(key, Math.min(nowMs, atMs + outageMs));
  }

  save(): SavedLiveLedger {
    return {
      ledger: this.#ledger.save(),
      rules: this.rules,
      closed: this.#closed,
      keys: {
        open: this.#open,
        counted: this.#counted,
        heardAtMs: this.#heardAtMs,
        others: this.#others,
        arrears: this.#arrears.marks,
      },
    };
  }

  restore({ ledger, rules, closed, keys }: SavedLiveLedger): void {
    this.#ledger.restore(ledger);
    this.rules = rules;
    Object.assign(this.#closed, closed);
    refill(this.save().keys, keys);
  }

  get #countedAnywhere(): Tally {
    const tally = { ...this.#closed };
    for (const { counted } of this.#others.values())
      tallyNames.forEach((name, index) => (tally[name] += counted[index] ?? 0));
    return tally;
  }

  get #openElsewhere(): number {
    return [...this.#others.values()].reduce((sum, { open }) => sum + open, 0);
  }

  #close(key: string, outcome: Outcome | undefined, isDue: boolean, nowMs: number): void {
    this.#ledger.forget(key);
    if (!outcome) return;
    count(this.#closed, isDue ? outcome : provisional(outcome));
    if (outcome.class === 'succeeded' && outcome.elapsedMs !== undefined)
      this.latency.add(outcome.elapsedMs, nowMs);
    this.#counted.add(key);
  }

  #judge(alive: Iterable<string>, owed?: ReadonlyMap<string, number>): Judge {
    return new Judge(this.#ledger, this.rules, { answers: assumeAnswered(alive), owed });
  }
}

/** Until its time is up, a lifecycle that looks lost may be waiting for a join, a batch or a retry. */
function provisional(outcome: Outcome): Outcome {
  return 'loss' in outcome ? { class: 'unknown', loss: outcome.loss } : outcome;
}
