import type { RunnableScenario } from '../actions/load-scenario.js';
import { join } from 'node:path';
import { nowMs } from '../../base/clock.js';
import { writeTextFile } from '../../base/files/text-file.js';
import { InputError } from '../../base/errors.js';
import { counted, plainJson } from '../../base/text.js';
import { pageOf } from '../render/page.js';
import { newOutFolder, OutFolder } from '../recording/out/out-folder.js';
import { checksOf } from '../render/checks.js';
import type { Progress } from '../render/progress.js';
import type { Report } from '../recording/report.js';
import type { ExploredKind } from '../scenario/explored-kinds.js';
import { endsWithoutEffects } from '../scenario/lifecycle-section.js';
import { namesWhere } from '../scenario/system-section.js';
import type { Session } from '../run/session.js';
import { type Circumstances, singlesOf } from './candidates.js';
import { countsInstances, findingOf, restartAfter } from './draft.js';
import type { Exploration, ExploredFinding } from './exploration.js';
import { matrixOf } from './matrix.js';
import type { Found } from './findings.js';
import { Search } from './search.js';
import { type ComponentProfile, systemProfileOf } from './system-profile.js';
import { BudgetSpent, Trials } from './trials.js';

export interface ExploreOptions {
  /** The scenario's file, which the findings extend. */
  scenarioPath: string;
  budgetMs: number;
  /** Ends the search after this many trials, as if the budget were spent. The run without faults counts as one. */
  maxTrials?: number;
  /** How many times each finding is run again, to show how reliably it fails. */
  repeats: number;
  /** The kinds of fault to try although they are left out by default, or by the scenario. */
  also: readonly ExploredKind[];
  /** The folder for the results. Without one, a new folder is made under `.eventsim/`. */
  out: OutFolder | undefined;
  /** The broker that the user named. Empty if the session starts its own. */
  brokerUrl: string;
  allowDestructive: boolean;
  progress: Progress;
}

const trialWorkload = { seconds: 1, minEvents: 10, eventsPerPath: 3 };
const leastWaveSize = 2;

/** How many of the workload's events it takes to send so many down each path through the system. */
function eventsToReach(events: Trials['keys'], profiles: readonly ComponentProfile[], times: number): number {
  const needs = profiles
    .flatMap(({ keys, inputs }) => [...keys.values(), ...inputs.values()])
    .map((path) => {
      const numbers = events.flatMap((keys, index) => (keys.some((key) => path.has(key)) ? [index + 1] : []));
      return numbers.slice(0, times).at(-1) ?? 0;
    });
  return Math.max(0, ...needs);
}

/** How many events a trial of one fault sends: one second's worth, or more if that is needed to take each path a few times. */
function countFor(
  { workload }: RunnableScenario,
  events: Trials['keys'],
  profiles: readonly ComponentProfile[],
): number | undefined {
  if (!workload) return undefined;
  const { seconds, minEvents, eventsPerPath } = trialWorkload;
  return Math.min(
    events.length,
    Math.max(minEvents, Math.ceil(workload.rate * seconds), eventsToReach(events, profiles, eventsPerPath)),
  );
}

function skippedKinds(
  { explore: { skip } }: RunnableScenario,
  also: readonly ExploredKind[],
): Circumstances['skipped'] {
  const skipped = new Map<ExploredKind, string>(skip.map((kind) => [kind, 'explore.skip leaves it out']));
  skipped.set('drop', 'needs --also drop');
  for (const kind of also) skipped.delete(kind);
  return skipped;
}

function circumstancesOf(
  scenario: RunnableScenario,
  count: number | undefined,
  baseline: Report,
  options: ExploreOptions,
): Circumstances {
  const { system, workload, lifecycle } = scenario;
  const trafficMs =
    workload && count !== undefined
      ? (1000 * count) / workload.rate + (baseline.latency?.p99 ?? 0) + 200
      : baseline.runTimeMs / 2;
  return {
    skipped: skippedKinds(scenario, options.also),
    unique: new Set(namesWhere(system, ({ listen }) => listen !== undefined)),
    unobserved: new Set(namesWhere(system, ({ adapter }) => adapter === 'none')),
    unchecked: new Set(endsWithoutEffects(lifecycle)),
    jobs: new Set(namesWhere(system, (spec) => spec.job)),
    delayMs: Math.ceil(Math.min(1000, lifecycle.within / 4)),
    restartAtMs: options.brokerUrl === '' ? Math.ceil(trafficMs / 100) * 100 : undefined,
  };
}

function writeFinding(
  { failure, foundAtTrial, alsoBy }: Found,
  scenario: RunnableScenario,
  scenarioPath: string,
  out: OutFolder,
): ExploredFinding {
  const {
    trial: { variation, report },
    cause,
    isShrunk,
    reproduced,
  } = failure;
  const path = out.addFile((number) => `finding-${number}.yaml`);
  writeTextFile(path, findingOf(scenario, scenarioPath, out.path, variation));
  const { lifecycles, losses, recording, findings: diagnosis } = report;
  const failedChecks = checksOf(report).flatMap(({ name, result }) => (result === 'fail' ? [name] : []));
  const { faults, name, count: events = null } = variation;
  return {
    scenario: path,
    faults,
    name,
    cause,
    events,
    isShrunk,
    reproduced,
    foundAtTrial,
    alsoBy,
    failedChecks,
    lifecycles,
    losses,
    diagnosis,
    recording,
  };
}

function notesOn({ faults, system, lifecycle, constraints }: RunnableScenario): string[] {
  const withoutRestart = Object.entries(system.components).flatMap(([name, { restart, job }]) =>
    restart === undefined && !job ? [name] : [],
  );
  return [
    ...(faults.length > 0 ? ["The scenario's own faults were left out."] : []),
    ...(Object.values(constraints)
      .flat()
      .some(({ holds }) => countsInstances(holds))
      ? ['Constraints on instances were left out, as any kill would break them.']
      : []),
    ...(withoutRestart.length > 0
      ? [
          `These components have no restart, so they were started again ${restartAfter} after each death: ${withoutRestart.join(', ')}.`,
        ]
      : []),
    ...(endsWithoutEffects(lifecycle).length > 0
      ? [
          'With no lifecycle.effects, each trial rests on acks, and cannot show whether an effect happened twice.',
        ]
      : []),
  ];
}

/**
 * Searches for faults that make a scenario fail, and writes a small scenario file for each failure that it finds.
 *
 * It first runs the scenario without faults, to learn which steps each component takes. Then it tries each
 * fault that fits such a step, and then pairs of the faults that were survived. Each new failure is shrunk to the
 * fewest faults and events that still cause it. For example, if `billing` acks before it publishes, the trial "kill
 * after ack at billing" fails, and is shrunk to one kill and one event.
 */
export async function explore(
  scenario: RunnableScenario,
  session: Session,
  options: ExploreOptions,
): Promise<Exploration> {
  if (scenario.system.isRunning)
    throw new InputError('Each trial starts the system afresh, so explore needs system.components.');
  if (options.brokerUrl !== '' && !options.allowDestructive)
    throw new InputError(
      "On a broker that EventSim did not start, explore purges the components' queues after each trial. To allow that, give --allow-destructive, or name no broker.",
    );
  const out = options.out ?? (await OutFolder.claim(newOutFolder(), 'exploration'));
  try {
    session.lookAfter(out);
    return await exploreInto(out, scenario, session, options);
  } finally {
    out.release();
  }
}

async function exploreInto(
  out: OutFolder,
  scenario: RunnableScenario,
  session: Session,
  options: ExploreOptions,
): Promise<Exploration> {
  const { progress, repeats } = options;
  const [startMs, folder] = [nowMs(), out.path];
  const trials = new Trials(scenario, session, { ...options, folder });
  const runWithoutFaults = async (): Promise<Report> => {
    const { report } = await trials
      .run({ name: scenario.name, faults: [], together: false, count: undefined })
      .catch((error: unknown) => {
        throw error instanceof BudgetSpent
          ? new InputError(
              'The budget was spent before the run without faults had ended. Give a larger --budget, or a smaller workload.',
            )
          : error;
      });
    return report;
  };
  progress.say('Running it without faults');
  const baseline = await runWithoutFaults();
  let search: Search | undefined;
  let matrix: Exploration['matrix'] = [];
  let untried = 0;
  /** An error or a Ctrl-C that ended the search. It is thrown again after the findings so far have been written. */
  let interruption: { error: unknown } | undefined;
  if (baseline.verdict === 'pass') {
    const profiles = await systemProfileOf(baseline, scenario.system);
    trials.queues = profiles.flatMap(({ queues }) => [...queues]);
    let count = countFor(scenario, trials.keys, profiles);
    // A shortened workload can fail even without faults, as when its last batch is never filled. Trials then send all
    // of it.
    const needsAll =
      count !== undefined && count < trials.keys.length && !(await trials.passesWithoutFaults(count));
    if (needsAll) count = trials.keys.length;
    const hasRounds =
      scenario.workload && !needsAll && namesWhere(scenario.system, ({ job }) => job).length === 0;
    const waveSize = hasRounds ? Math.max(leastWaveSize, eventsToReach(trials.keys, profiles, 1)) : undefined;
    const circumstances = circumstancesOf(scenario, count, baseline, options);
    const singles = singlesOf(profiles, circumstances);
    progress.say(
      `${counted(singles.length, 'single fault')} to try at ${counted(profiles.length, 'component')}, and then pairs`,
    );
    search = new Search(trials, progress, { count, waveSize, repeats, withinMs: scenario.lifecycle.within });
    try {
      await search.run(singles);
    } catch (error) {
      if (!(error instanceof BudgetSpent)) interruption = { error };
    }
    search.tidy();
    untried = singles.length - search.results.size;
    matrix = matrixOf(profiles, circumstances, singles, search.results);
  }
  progress.show('');
  const findings =
    search?.findings.all.map((found) => writeFinding(found, scenario, options.scenarioPath, out)) ?? [];
  const pairs = search?.pairs ?? { tried: 0, failed: 0, undecided: 0, untried: 0, equivalent: 0 };
  const any = (wanted: string): boolean => matrix.some(({ result }) => result === wanted);
  const isClear = any('survived') && !any('undecided') && untried + pairs.undecided === 0 && !interruption;
  const exploration: Exploration = {
    format: 1,
    verdict: findings.length > 0 || baseline.verdict === 'fail' ? 'fail' : isClear ? 'pass' : 'inconclusive',
    untried,
    name: scenario.name,
    findings,
    matrix,
    pairs,
    trials: trials.count,
    elapsedMs: Math.round(nowMs() - startMs),
    baseline,
    notes: [
      // The error's message may quote a program's output, so only the terminal gets it.
      ...(interruption ? ['The search ended early, by an interruption or an error.'] : []),
      ...notesOn(scenario),
    ],
    folder,
  };
  writeTextFile(join(folder, 'exploration.json'), `${plainJson(JSON.stringify(exploration, null, 2))}\n`);
  writeTextFile(join(folder, 'exploration.html'), pageOf({ exploration }));
  if (!interruption) {
    out.complete();
    return exploration;
  }
  if (findings.length > 0) progress.say(`${counted(findings.length, 'finding')} so far, in ${folder}`);
  throw interruption.error;
}
