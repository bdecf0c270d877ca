import { counted } from '../../base/text.js';
import { checksOf } from '../render/checks.js';
import type { Progress } from '../render/progress.js';
import type { Report } from '../recording/report.js';
import type { Candidate } from './candidates.js';
import { causeOfHarm, type Harm, harmIn } from './cause.js';
import type { Cell } from './exploration.js';
import { Findings } from './findings.js';
import type { Results } from './matrix.js';
import { pairsOf, type Recovery, recoveryInRun } from './pairs.js';
import { missingLineOf, type RoundResult, roundResults, surestFirst } from './round-results.js';
import { maxRounds } from './rounds.js';
import { sideBySide } from './side-by-side.js';
import type { Trials, TrialSizes } from './trials.js';

interface SearchOptions extends TrialSizes {
  repeats: number;
  withinMs: number;
}

type Outcome = Pick<Cell, 'result' | 'reason'>;

/** About how long it takes to shrink a finding, and to run it again. */
const shrinkMs = 40_000;

function outcomeOf(report: Report): Outcome {
  if (report.verdict !== 'inconclusive') return { result: report.verdict === 'pass' ? 'survived' : 'failed' };
  const missing = missingLineOf(report);
  // The reason names no fault and no event, so that all trials which lack the same line share it.
  if (missing)
    return {
      result: 'undecided',
      reason: `it needs more evidence. Under ${missing.under}, add ${missing.line}`,
    };
  const [unknown] = report.unknowns;
  const doubt = checksOf(report).find(({ result }) => result === 'inconclusive');
  if (!unknown && !doubt && report.faults.some(({ fired }) => fired === 0))
    return { result: 'not tried', reason: 'it found nothing to act on' };
  const reason = unknown
    ? `events at ${unknown.to} are unknown: ${unknown.cause}`
    : (report.reasons[0] ?? `${doubt?.name}: ${doubt?.detail}`);
  const [remedy] = report.remedies;
  return {
    result: 'undecided',
    reason: remedy ? `${reason.replace(/\.$/, '')}. Under ${remedy.under}, add ${remedy.line}` : reason,
  };
}

/**
 * Tries single faults and then pairs, many to a trial.
 *
 * A fault counts as survived only in a trial that passed. If a trial of many rounds does not pass, the rounds whose events
 * came to harm get a trial of their own, which is an ordinary scenario that a user can run. The others are tried again without
 * them. If nothing points to any round, the trial is split in two. New faults come first, so that the budget goes to finding
 * bugs before it goes to shrinking them.
 */
export class Search {
  readonly results: Results = new Map();
  readonly findings: Findings;
  readonly pairs = { tried: 0, failed: 0, undecided: 0, untried: 0, equivalent: 0 };
  /** The events of the trials that searched and were compared, and how many of them came out right. */
  readonly outputs = { events: 0, right: 0 };
  readonly #trials: Trials;
  readonly #progress: Progress;
  readonly #options: SearchOptions;
  readonly #recoveries: Recovery[] = [];
  /** The recordings of the trials that left a doubt. */
  readonly #kept: string[] = [];
  readonly #pairs = new Set<Candidate>();
  /** The groups of candidates that have not been in a trial yet, and those that need another. */
  #fresh: Candidate[][] = [];
  readonly #again: Candidate[][] = [];
  #waveSize: number | undefined;
  #searched = 0;
  #total = 0;
  #done = 0;

  constructor(trials: Trials, progress: Progress, options: SearchOptions) {
    this.#trials = trials;
    this.#progress = progress;
    this.#options = options;
    this.#waveSize = options.waveSize;
    this.findings = new Findings(trials, progress, options.withinMs);
  }

  /** Throws BudgetSpent if the budget ends first. The results so far remain valid. */
  async run(singles: readonly Candidate[]): Promise<void> {
    await this.#tryAll(singles);
    const { pairs, equivalent } = pairsOf(this.#recoveries);
    Object.assign(this.pairs, { untried: pairs.length, equivalent });
    for (const pair of pairs) this.#pairs.add(pair);
    await this.#tryAll(pairs);
  }

  /** Deletes the recordings of all trials that are neither a finding nor undecided. */
  tidy(): void {
    this.#trials.keepOnly([
      ...this.#kept,
      ...this.findings.all.map(({ failure }) => failure.trial.report.recording),
    ]);
  }

  async #tryAll(candidates: readonly Candidate[]): Promise<void> {
    const shared = candidates.filter(({ isAlone }) => !isAlone);
    [this.#total, this.#done] = [candidates.length, 0];
    const { jobs } = this.#trials;
    const shares = Array.from({ length: jobs }, (_, job) =>
      shared.filter((__, index) => index % jobs === job),
    );
    this.#fresh = [...shares, ...candidates.filter(({ isAlone }) => isAlone).map((each) => [each])];
    await sideBySide(jobs, (isIdle) => {
      // A running task may still need a recording that nothing else refers to.
      if (isIdle) this.tidy();
      return this.#nextTask();
    });
  }

  #nextTask(): (() => Promise<void>) | undefined {
    const { unshrunk } = this.findings;
    if (unshrunk > 0 && (this.#fresh.length === 0 || this.#trials.leftMs < unshrunk * shrinkMs))
      return () => this.findings.shrinkNext(this.#options.repeats);
    const queue = this.#fresh.length > 0 ? this.#fresh : this.#again;
    const [group, waveSize] = [queue.shift(), this.#waveSize];
    if (!group) return undefined;
    const [first, ...rest] = group;
    if (waveSize !== undefined && rest.length > 0) return () => this.#tryTogether(group, waveSize, queue);
    if (rest.length > 0) queue.unshift(rest);
    return async () => {
      if (first && this.#isSurvivedAlready(first)) this.#note(first, { result: 'survived' });
      else if (first && this.#trials.hasRoomFor(first.faults)) await this.#tryAlone(first);
    };
  }

  /** A second instance needs no trial of its own if one that had it, and faults too, has passed. */
  #isSurvivedAlready({ replica, faults }: Candidate): boolean {
    return (
      faults.length === 0 &&
      [...this.results].some(([other, { result }]) => other.replica === replica && result === 'survived')
    );
  }

  async #tryTogether(group: Candidate[], waveSize: number, queue: Candidate[][]): Promise<void> {
    const some = group.slice(0, maxRounds);
    this.#show(`${counted(some.length, 'fault')} in one trial`);
    const { report, rounds } = await this.#trials.runRounds(some, waveSize);
    this.#count(report);
    if (rounds.length === 0) this.#waveSize = undefined;
    queue.unshift(group.slice(rounds.length));
    const results = await roundResults(rounds, report);
    this.#say(
      `${counted(rounds.length, 'fault')} in one trial: ${report.verdict === 'pass' ? 'survived' : 'looking closer'}`,
    );

    const unclear = results.flatMap(({ is, round }) => (is === 'unclear' ? [round.candidate] : []));
    const half = Math.ceil(unclear.length / 2);
    if (unclear.length === results.length) this.#fresh.unshift(unclear.slice(0, half), unclear.slice(half));
    else if (unclear.length > 0) this.#again.unshift([...(this.#again.shift() ?? []), ...unclear]);
    for (const result of surestFirst(results)) await this.#takeRound(result, report);
  }

  async #takeRound(result: RoundResult, report: Report): Promise<void> {
    const { candidate } = result.round;
    switch (result.is) {
      case 'survived':
        if (!this.#pairs.has(candidate)) this.#recoveries.push(result.recovery);
        return this.#note(candidate, { result: 'survived' });
      case 'unprovable':
        if (!this.#kept.includes(report.recording)) this.#kept.push(report.recording);
        return this.#note(candidate, outcomeOf(report));
      case 'unfired':
        // In a pair, one fault has kept the other from firing. A single fault may fare better with more events.
        return this.#pairs.has(candidate)
          ? this.#note(candidate, { result: 'not tried' })
          : void this.#again.push([candidate]);
      case 'suspect': {
        const { harm } = result;
        if (harm && this.findings.addTo(causeOfHarm(harm, candidate.occasion), candidate.name))
          return this.#note(candidate, { result: 'failed' });
        return this.#tryAlone(candidate, harm && { harm, recording: report.recording });
      }
      default:
        return undefined;
    }
  }

  /** `seen` is the harm that came to this fault's events in a trial of many rounds. */
  async #tryAlone(candidate: Candidate, seen?: { harm: Harm; recording: string }): Promise<void> {
    const { name, faults, together, occasion, replica } = candidate;
    const plan = {
      name,
      faults,
      together,
      occasion,
      replica,
      count: this.#options.count,
      isMinimal: this.#pairs.has(candidate),
    };
    const run = async (): ReturnType<Trials['run']> => this.findings.confirmed(await this.#trials.run(plan));
    this.#show(name);
    let trial = await run();
    // Harm that a finding explains may be the late result of an earlier round, and harm that passes is allowed by `expect`.
    const isUnexplained = (): boolean =>
      seen !== undefined &&
      trial.report.verdict === 'pass' &&
      !harmIn(trial.report) &&
      trial.plan.withinMs === undefined &&
      !('field' in seen.harm && this.#trials.reference.drifted.has(seen.harm.field)) &&
      !this.findings.hasOneAt(seen.harm);
    if (isUnexplained()) trial = await run();
    const { report } = trial;
    const outcome: Outcome = isUnexplained()
      ? {
          result: 'undecided',
          reason: `it did harm after other faults, and none by itself. See ${seen?.recording.replace(/^.*\//, '')}`,
        }
      : outcomeOf(report);
    this.#note(candidate, outcome);
    this.#say(`${name}: ${outcome.result}`);
    this.#count(report);
    if (outcome.result === 'undecided')
      this.#kept.push(isUnexplained() && seen ? seen.recording : report.recording);
    if (outcome.result === 'failed') this.findings.take(trial, this.#searched);
    if (outcome.result === 'survived' && !this.#pairs.has(candidate))
      this.#recoveries.push(await recoveryInRun(candidate, report.recording));
  }

  #count({ lifecycles: { emitted }, outputs }: Report): void {
    this.#searched++;
    this.outputs.events += outputs ? emitted : 0;
    this.outputs.right += Math.round((outputs?.right ?? 0) * emitted);
  }

  #note(candidate: Candidate, outcome: Outcome): void {
    const { result } = outcome;
    this.#done++;
    if (!this.#pairs.has(candidate)) return void this.results.set(candidate, outcome);
    this.pairs.untried--;
    this.pairs[result === 'not tried' ? 'equivalent' : 'tried']++;
    if (result === 'failed' || result === 'undecided') this.pairs[result]++;
  }

  get #standing(): string {
    return `${Math.max(0, Math.round(this.#trials.leftMs / 1000))} s left, ${this.#done} of ${this.#total} ${this.#pairs.size > 0 ? 'pairs' : 'faults'} done`;
  }

  #show(line: string): void {
    this.#progress.show(`${this.#standing}  ${line}`);
  }

  #say(line: string): void {
    this.#progress.say(`${this.#standing}  ${line}`);
  }
}
