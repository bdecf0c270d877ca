import { causes } from '../../ledger/outcome.js';
import { checksOf } from '../render/checks.js';
import type { Progress } from '../render/progress.js';
import type { Report } from '../recording/report.js';
import { readManifest } from '../recording/recording.js';
import { type Candidate, wholeSystem } from './candidates.js';
import { causeOf } from './cause.js';
import type { Cell } from './exploration.js';
import type { Results } from './matrix.js';
import { pairsOf, type Recovery, recoveryOf } from './pairs.js';
import { ShrinkingFailure } from './shrink.js';
import { systemProfileOf } from './system-profile.js';
import type { Plan, Trial, Trials } from './trials.js';

export interface Found {
  failure: ShrinkingFailure;
  foundAtTrial: number;
  alsoBy: string[];
}

interface SearchOptions {
  count: number | undefined;
  repeats: number;
  withinMs: number;
}

const longestBackOffMs = 15_000;

const nameOf = ({ component, column }: Candidate): string =>
  component === wholeSystem ? column : `${column} at ${component}`;

function resultOf(report: Report): Pick<Cell, 'result' | 'reason'> {
  if (report.verdict !== 'inconclusive') return { result: report.verdict === 'pass' ? 'survived' : 'failed' };
  const [unknown] = report.unknowns;
  const doubt = checksOf(report).find(({ result }) => result === 'inconclusive');
  const reason = unknown
    ? `events at ${unknown.to} are unknown: ${unknown.cause}`
    : (report.reasons[0] ?? `${doubt?.name}: ${doubt?.detail}`);
  if (!unknown && report.faults.some(({ fired }) => fired === 0)) return { result: 'not tried', reason };
  const [remedy] = report.remedies;
  const advice = remedy ? `. Under ${remedy.under}, add ${remedy.line}` : '';
  return { result: 'undecided', reason: remedy ? reason.replace(/\.$/, '') + advice : reason };
}

/** Tries single faults and then pairs, and shrinks each new failure as it comes. */
export class Search {
  readonly results: Results = new Map();
  readonly found: Found[] = [];
  readonly pairs = { tried: 0, failed: 0, undecided: 0, untried: 0, equivalent: 0 };
  readonly #trials: Trials;
  readonly #progress: Progress;
  readonly #options: SearchOptions;
  readonly #recoveries: Recovery[] = [];
  readonly #undecided: string[] = [];
  #searched = 0;

  constructor(trials: Trials, progress: Progress, options: SearchOptions) {
    this.#trials = trials;
    this.#progress = progress;
    this.#options = options;
  }

  /** Throws BudgetSpent if the budget ends first. The results so far remain valid. */
  async run(singles: readonly Candidate[]): Promise<void> {
    const { count } = this.#options;
    for (const candidate of singles) {
      if (!this.#trials.hasRoomFor(candidate.faults)) continue;
      const trial = await this.#try({
        name: nameOf(candidate),
        faults: candidate.faults,
        together: candidate.together,
        count,
      });
      const { recording, verdict } = trial.report;
      this.results.set(candidate, resultOf(trial.report));
      if (verdict === 'pass')
        this.#recoveries.push(
          recoveryOf(
            candidate,
            await systemProfileOf(recording),
            readManifest(recording).deaths.flatMap(({ components }) => components),
          ),
        );
      await this.#take(trial);
    }
    const { pairs, equivalent } = pairsOf(this.#recoveries);
    Object.assign(this.pairs, { untried: pairs.length, equivalent });
    for (const { first, second } of pairs) {
      const trial = await this.#try({
        name: `${nameOf(first)} and ${nameOf(second)}`,
        faults: [...first.faults, ...second.faults],
        together: true,
        isMinimal: true,
        count,
      });
      const { result } = resultOf(trial.report);
      this.pairs.untried--;
      // If a pair counts as not tried, one of its faults kept the other from firing, so it was no more than a single
      // fault.
      this.pairs[result === 'not tried' ? 'equivalent' : 'tried']++;
      if (result === 'failed' || result === 'undecided') this.pairs[result]++;
      await this.#take(trial);
    }
  }

  /** Deletes the recordings of all trials that are neither a finding nor undecided. */
  tidy(): void {
    this.#trials.keepOnly([
      ...this.#undecided,
      ...this.found.map(({ failure }) => failure.trial.report.recording),
    ]);
  }

  async #try(plan: Plan): Promise<Trial> {
    this.tidy();
    const left = (): string => `${Math.max(0, Math.round(this.#trials.leftMs / 1000))} s left`;
    this.#progress.show(`${left()}  ${plan.name}`);
    let trial = await this.#trials.run(plan);
    if (this.#mayBeBackingOff(trial.report)) {
      const patient = await this.#trials.run({ ...plan, withinMs: longestBackOffMs });
      if (patient.report.verdict !== 'fail' || causeOf(patient.report) !== causeOf(trial.report))
        trial = patient;
    }
    this.#searched++;
    this.#progress.say(`${left()}  ${plan.name}: ${resultOf(trial.report).result}`);
    return trial;
  }

  /** A consumer that waits before it connects again looks, for a while, like one that never will. */
  #mayBeBackingOff(report: Report): boolean {
    const isNew = !this.found.some(({ failure }) => failure.cause === causeOf(report));
    return (
      report.verdict === 'fail' &&
      this.#options.withinMs < longestBackOffMs &&
      isNew &&
      report.losses.some(({ cause }) => cause === causes.noConsumer)
    );
  }

  async #take(trial: Trial): Promise<void> {
    const { report, plan } = trial;
    if (resultOf(report).result === 'undecided') this.#undecided.push(report.recording);
    if (report.verdict !== 'fail') return;
    const known = this.found.find(({ failure }) => failure.cause === causeOf(report));
    if (known) return void known.alsoBy.push(plan.name);
    const failure = new ShrinkingFailure(trial, this.#trials, (line) => this.#progress.say(line));
    this.found.push({ failure, foundAtTrial: this.#searched, alsoBy: [] });
    this.#progress.say(`  ${failure.cause}. Shrinking it`);
    await failure.shrink(this.#options.repeats);
  }
}
