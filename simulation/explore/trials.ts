import { join } from 'node:path';
import { nowMs } from '../../base/clock.js';
import { Inspector } from '../../rabbitmq/client/inspector.js';
import { discard } from '../recording/out/inventory.js';
import type { Report } from '../recording/report.js';
import { parseScenario, type RunnableScenario } from '../actions/load-scenario.js';
import type { Session } from '../run/session.js';
import type { RunOptions } from '../run/session-options.js';
import { Workload } from '../workload/workload.js';
import { seedFor } from './aim.js';
import type { Candidate, CandidateFault } from './candidates.js';
import type { Occasion } from './catalogue.js';
import { Coverage } from './coverage.js';
import { draftOf, type Variation } from './draft.js';
import { backwards } from '../run/experiment.js';
import { Reference } from './reference.js';
import { eventsForRounds, maxRounds, type Round, Rounds } from './rounds.js';

export interface Plan {
  name: string;
  faults: readonly CandidateFault[];
  /** Whether the faults must all hit the same event. */
  together: boolean;
  /** Each of its faults was survived alone, so shrinking need not try to drop one. */
  isMinimal?: boolean;
  count: number | undefined;
  withinMs?: number;
  occasion?: Occasion | undefined;
  /** The component that runs a second instance. */
  replica?: string | undefined;
}

export interface TrialSizes {
  /** How many events a trial of one fault sends. Undefined if the scenario has no workload. */
  count: number | undefined;
  /** How many it takes for one to go down each path. Undefined if each fault needs a trial of its own, as when a job makes the events. */
  waveSize: number | undefined;
}

export interface Trial {
  plan: Plan;
  variation: Variation;
  report: Report;
}

const restarting = ['restartBroker', 'killNode', 'stopNode', 'rollingRestart'];
/** About how much longer a trial takes with one of those faults. */
const restartMs = 10_000;
const leastRounds = 5;
/** A fault that starts at a time does so when this many events have been sent. */
const eventsBeforeTimed = 2;
/** On a busy machine it may take effect this much later, and events must still be coming then. */
const timedSlackSeconds = 0.2;

interface TrialsOptions {
  folder: string;
  budgetMs: number;
  maxTrials?: number;
  brokerUrl: string;
}

export class BudgetSpent extends Error {}

/** Runs variations of one scenario, until the budget is spent. Trials that run at once each have a broker of their own. */
export class Trials {
  count = 0;
  /** The keys of each event of the workload, as the first run without faults has them. */
  readonly keys: readonly (readonly string[])[];
  /** The queues that the components read. On a broker that EventSim did not start, they are purged after each trial. */
  queues: readonly string[] = [];
  /** How many trials may run at once. */
  jobs = 1;
  readonly reference: Reference;
  readonly coverage = new Coverage();
  readonly #scenario: RunnableScenario;
  readonly #baseline: Workload;
  readonly #session: Session;
  readonly #idle: Session[];
  readonly #folder: string;
  readonly #brokerUrl: string;
  readonly #maxTrials: number;
  readonly #endMs: number;
  readonly #deadline: AbortSignal;
  readonly #recordings = new Set<string>();
  readonly #passingCounts = new Map<number, boolean>();
  #quickestMs = Infinity;
  #started = 0;

  constructor(
    scenario: RunnableScenario,
    session: Session,
    { folder, budgetMs, maxTrials = Infinity, brokerUrl }: TrialsOptions,
  ) {
    this.#scenario = scenario;
    this.#session = session;
    this.#idle = [session];
    this.#folder = folder;
    this.#brokerUrl = brokerUrl;
    this.#maxTrials = maxTrials;
    this.#endMs = nowMs() + budgetMs;
    this.#deadline = AbortSignal.timeout(Math.ceil(budgetMs));
    this.#baseline = new Workload(scenario);
    const { events } = this.#baseline;
    this.keys = events.map(({ keys }) => keys);
    this.reference = new Reference(scenario.lifecycle, events);
  }

  get leftMs(): number {
    return this.#endMs - nowMs();
  }

  /** With so few events, a fault that starts at a time might come after the last. */
  get tooFewForTimed(): number {
    return eventsBeforeTimed + Math.floor(timedSlackSeconds * (this.#scenario.workload?.rate ?? 0));
  }

  /** Whether a trial with these faults could still end within the budget, going by the quickest trial so far. */
  hasRoomFor(faults: readonly CandidateFault[]): boolean {
    if (this.count === 0) return true;
    const extraMs = faults.some(({ entry }) =>
      restarting.some((kind) => JSON.stringify(entry).includes(`"${kind}":`)),
    )
      ? restartMs
      : 0;
    return this.#started < this.#maxTrials && this.leftMs >= this.#quickestMs + extraMs;
  }

  /** Runs the whole workload without faults. This comes first. */
  async runBaseline(): Promise<Report> {
    return this.#run(this.#clean(undefined), {
      workload: this.#baseline,
      onOutputs: this.reference.take,
      isPassDiscarded: false,
    });
  }

  /**
   * Whether a trial can send only so many of the workload's events. Too few can fail even without faults, as when a batch is
   * never filled. The reference needs a run in reverse anyway, and if that passes it is answer enough.
   */
  async canShortenTo(count: number): Promise<boolean> {
    const { isOn, take, takeReversed } = this.reference;
    const passes = async (options: RunOptions): Promise<boolean> =>
      (await this.#run(this.#clean(count), options)).verdict === 'pass';
    if (isOn && (await passes({ traffic: backwards, onOutputs: takeReversed }))) return true;
    return count === this.keys.length || passes({ onOutputs: take });
  }

  /** Makes the run that trials are compared with. It has all the events that they will send. */
  async completeReference({ count, waveSize }: TrialSizes): Promise<void> {
    const { reference } = this;
    if (!reference.isOn) return;
    const least = waveSize && Math.max(count ?? 0, eventsForRounds(leastRounds, waveSize));
    const most = waveSize && Math.max(count ?? 0, this.#eventsFor(maxRounds, waveSize));
    // More events let a trial have more rounds, which saves whole trials. That is worth the time of one.
    const traffic = least ? reference.longRun(least, this.#quickestMs) : undefined;
    await this.#run(this.#clean(most ?? count), { onOutputs: reference.take, traffic });
  }

  /**
   * Lets so many trials run at once, if that many runs without faults pass side by side. They may not, since a program can
   * have a port or a file that the scenario does not show.
   */
  async widenTo(jobs: number, count: number | undefined): Promise<boolean> {
    const forks = Array.from({ length: jobs - 1 }, () => this.#session.fork());
    const starts = await Promise.allSettled(forks.map((fork) => fork.startBroker(this.#scenario)));
    for (const start of starts) if (start.status === 'rejected') throw start.reason;
    this.#idle.push(...forks);
    const runs = await Promise.allSettled(this.#idle.slice().map(() => this.#run(this.#clean(count))));
    if (runs.every((run) => run.status === 'fulfilled' && run.value.verdict === 'pass')) this.jobs = jobs;
    return this.jobs === jobs;
  }

  /** Runs one trial. Throws BudgetSpent if the budget has no room for it, or ends while it runs. */
  async run(plan: Plan): Promise<Trial> {
    const { name, faults, together, count, withinMs, replica } = plan;
    if (!this.hasRoomFor(faults)) throw new BudgetSpent();
    const { seed: from, workload } = this.#scenario;
    const seed = seedFor(
      faults,
      this.keys.slice(0, count).flat(),
      together,
      from,
      this.#baseline.lastingNameOf,
    );
    // A job takes a while to start, and nothing says when it will send.
    const start = workload
      ? { at: `${Math.ceil(((eventsBeforeTimed - 0.5) * 1000) / workload.rate)}ms` }
      : { when: 'lifecycles.emitted >= 1' };
    const entries = faults.map(({ entry, isTimed }) => (isTimed ? { ...entry, ...start } : entry));
    const variation = { name, seed, count, withinMs, replica, faults: entries };
    return { plan, variation, report: await this.#run(variation) };
  }

  /** Whether outputs differ by now with no fault at all, as a date does after midnight. Later trials are not blamed for that. */
  async hasDrifted(count: number | undefined): Promise<boolean> {
    const { outputs } = await this.#run(this.#clean(count), { onOutputs: this.reference.takeLater });
    return (outputs?.different ?? 0) > 0;
  }

  /** Whether so many of the workload's events pass with no fault. Each number is tried once. */
  async passesWithoutFaults(count: number): Promise<boolean> {
    const passes =
      this.#passingCounts.get(count) ??
      (await this.run({ name: 'no fault', faults: [], together: false, count })).report.verdict === 'pass';
    this.#passingCounts.set(count, passes);
    return passes;
  }

  /** Runs one trial with a round for each candidate, as far as the events and the budget go, and while the system works. */
  async runRounds(
    candidates: readonly Candidate[],
    waveSize: number,
  ): Promise<{ report: Report; rounds: Round[] }> {
    // The trial must have time to come to rest after its last round, and to start before its first.
    const endMs = this.#endMs - this.#quickestMs - 3000;
    if (!this.hasRoomFor([]) || nowMs() + this.#quickestMs > endMs) throw new BudgetSpent();
    const count = this.#eventsFor(candidates.length, waveSize);
    const rounds = new Rounds(candidates, { waveSize, endMs });
    const report = await this.#run(this.#clean(count), { traffic: (parts) => rounds.play(parts) });
    return { report, rounds: rounds.played };
  }

  #eventsFor(rounds: number, waveSize: number): number {
    const inWorkload = this.#scenario.workload?.file === undefined ? Infinity : this.keys.length;
    return Math.min(eventsForRounds(rounds, waveSize), inWorkload, this.reference.covered);
  }

  #clean(count: number | undefined): Variation {
    const { name, seed } = this.#scenario;
    return { name, seed, count, faults: [] };
  }

  async #run(variation: Variation, options: RunOptions = {}): Promise<Report> {
    const [scenario, { reference }] = [this.#scenario, this];
    const own = parseScenario(
      draftOf(scenario, this.#folder, { ...variation, compare: reference.isOn || undefined }),
      join(this.#folder, 'trial.yaml'),
      scenario.actionTable,
    );
    const session = this.#idle.pop();
    if (!session) throw new Error('More trials were started than there are jobs.');
    const [startMs, out] = [nowMs(), join(this.#folder, `trial-${++this.#started}`)];
    if (this.#started > 1) this.#recordings.add(out);
    try {
      const report = await session.run(own, out, {
        cutShort: this.#deadline,
        isPassDiscarded: true,
        onOutputs: reference.compare,
        ...options,
      });
      this.count++;
      this.#quickestMs = Math.min(this.#quickestMs, nowMs() - startMs);
      await this.coverage.take(out);
      return report;
    } catch (error) {
      throw this.#deadline.aborted ? new BudgetSpent() : error;
    } finally {
      this.#idle.push(session);
      await this.#clearQueues();
    }
  }

  /** Deletes the recordings of all trials so far, except for these and for that of the first run without faults. */
  keepOnly(recordings: readonly string[]): void {
    for (const out of this.#recordings) {
      if (!recordings.includes(out) && this.#recordings.delete(out)) discard(out, 'recording');
    }
  }

  async #clearQueues(): Promise<void> {
    if (this.#brokerUrl === '') return;
    const inspector = new Inspector(this.#brokerUrl);
    try {
      for (const name of this.queues) {
        const state = await inspector.queue(name);
        if (state !== 'exclusive' && state.depth > 0)
          await inspector.ask((channel) => channel.purgeQueue(name));
      }
    } finally {
      await inspector.close();
    }
  }
}
