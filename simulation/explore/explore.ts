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
import { isDeclaredCycle } from './cause.js';
import type { Report } from '../recording/report.js';
import type { ExploredKind } from '../scenario/explored-kinds.js';
import { endsWithoutEffects } from '../scenario/lifecycle-section.js';
import { namesWhere } from '../scenario/system-section.js';
import type { Session } from '../run/session.js';
import { type Circumstances, singlesOf } from './candidates.js';
import { countsInstances, findingOf, restartAfter } from './draft.js';
import type { Exploration, ExploredFinding } from './exploration.js';
import { matrixOf } from './matrix.js';
import { nodeCandidatesOf } from './node-candidates.js';
import type { Found } from './findings.js';
import { Search } from './search.js';
import { sharedBy } from './side-by-side.js';
import { systemProfileOf } from './system-profile.js';
import { trialSizesOf } from './trial-sizes.js';
import { BudgetSpent, Trials } from './trials.js';

export interface ExploreOptions {
  /** The scenario's file, which the findings extend. */
  scenarioPath: string;
  budgetMs: number;
  /** Ends the search after this many trials, as if the budget were spent. The run without faults counts as one. */
  maxTrials?: number;
  /** How many times each finding is run again, to show how reliably it fails. */
  repeats: number;
  /** How many trials may run side by side. */
  jobs: number;
  /** The kinds of fault to try although they are left out by default, or by the scenario. */
  also: readonly ExploredKind[];
  /** The folder for the results. Without one, a new folder is made under `.eventsim/`. */
  out: OutFolder | undefined;
  /** The broker that the user named. Empty if the session has a private one. */
  brokerUrl: string;
  allowDestructive: boolean;
  progress: Progress;
}

function skippedKinds(
  { explore: { skip }, workload }: RunnableScenario,
  also: readonly ExploredKind[],
): Circumstances['skipped'] {
  const skipped = new Map<ExploredKind, string>(skip.map((kind) => [kind, 'explore.skip leaves it out']));
  for (const kind of ['drop', 'purge'] as const) skipped.set(kind, `needs --also ${kind}`);
  for (const kind of also) skipped.delete(kind);
  if (workload?.oneAtATime)
    for (const kind of ['reorder', 'junk'] as const) skipped.set(kind, 'events are sent one at a time');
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
    unique: new Set(namesWhere(system, ({ listen, ready }) => listen !== undefined || ready.by === 'port')),
    unobserved: new Set(namesWhere(system, ({ adapter }) => adapter === 'none')),
    drains: new Set(namesWhere(system, ({ drains }) => drains !== undefined)),
    unchecked: new Set(endsWithoutEffects(lifecycle)),
    jobs: new Set(namesWhere(system, (spec) => spec.job)),
    delayMs: Math.ceil(Math.min(1000, lifecycle.within / 4)),
    restartAtMs: options.brokerUrl === '' ? Math.ceil(trafficMs / 100) * 100 : undefined,
    nodes: options.brokerUrl === '' ? system.broker.nodes : undefined,
  };
}

function writeFinding(
  { failure, foundAtTrial, alsoBy }: Found,
  scenario: RunnableScenario,
  scenarioPath: string,
  out: OutFolder,
  leftOut: readonly string[],
): ExploredFinding {
  const {
    trial: { variation, report },
    cause,
    isShrunk,
    reproduced,
  } = failure;
  const path = out.addFile((number) => `finding-${number}.yaml`);
  // A finding may have too few events to tell the names of fields from data, so it states those that are wrong.
  const show = [...new Set(report.outputs?.fields.map(({ field }) => field))];
  // A field may be left out at one end and be wrong at another.
  const ignore = leftOut.filter((name) => !show.includes(name));
  // To compare takes three more runs, so only a finding that needs it asks for it.
  writeTextFile(
    path,
    findingOf(scenario, scenarioPath, out.path, {
      ...variation,
      ...(show.length > 0 && { compare: { ...(ignore.length > 0 && { ignore }), show } }),
    }),
  );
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
 * fault that fits such a step, many to a trial, and then pairs of the faults that were survived. Each new failure is shrunk to the
 * fewest faults and events that still cause it. For example, if `billing` acks before it publishes, the trial "kill
 * after ack at billing" fails, and is shrunk to one kill and one event.
 */
export async function explore(
  scenario: RunnableScenario,
  session: Session,
  given: ExploreOptions,
): Promise<Exploration> {
  if (scenario.system.isRunning)
    throw new InputError('Each trial starts the system afresh, so explore needs system.components.');
  const options = (await session.isBrokerPrivate(scenario)) ? { ...given, brokerUrl: '' } : given;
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

/** Lets trials run side by side, as far as was asked. Gives a note if they can't. */
async function widen(
  trials: Trials,
  scenario: RunnableScenario,
  count: number | undefined,
  { jobs, brokerUrl, progress }: ExploreOptions,
): Promise<string[]> {
  if (jobs === 1) return [];
  const shared = sharedBy(scenario, brokerUrl);
  if (shared === undefined && (await trials.widenTo(jobs, count))) return [];
  const why =
    shared === undefined ? 'they do not pass side by side without faults' : `they would share ${shared}`;
  progress.say(`Trials run one at a time, since ${why}`);
  return [`Trials ran one at a time, since ${why}.`];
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
  const tooShort = (error: unknown): never => {
    throw error instanceof BudgetSpent
      ? new InputError(
          'The budget was spent before the runs without faults had ended. Give a larger --budget, or a smaller workload.',
        )
      : error;
  };
  progress.say('Running it without faults');
  const baseline = await trials.runBaseline().catch(tooShort);
  const notes = notesOn(scenario);
  let search: Search | undefined;
  let matrix: Exploration['matrix'] = [];
  let untried = 0;
  /** An error or a Ctrl-C that ended the search. It is thrown again after the findings so far have been written. */
  let interruption: { error: unknown } | undefined;
  if (baseline.verdict === 'pass') {
    const profiles = await systemProfileOf(baseline, scenario.system);
    trials.queues = profiles.flatMap(({ queues }) => [...queues]);
    const sizes = await trialSizesOf(scenario, trials, profiles).catch(tooShort);
    const { count } = sizes;
    await trials.completeReference(sizes).catch(tooShort);
    notes.push(...(await widen(trials, scenario, count, options)));
    const circumstances = circumstancesOf(scenario, count, baseline, options);
    const onNodes = nodeCandidatesOf(profiles, circumstances);
    const singles = [...singlesOf(profiles, circumstances), ...onNodes.filter(({ obstacle }) => !obstacle)];
    progress.say(
      `${counted(singles.length, 'single fault')} to try at ${counted(profiles.length, 'component')}, and then pairs`,
    );
    search = new Search(trials, progress, { ...sizes, repeats, withinMs: scenario.lifecycle.within });
    try {
      await search.run(singles);
    } catch (error) {
      if (!(error instanceof BudgetSpent)) interruption = { error };
    }
    search.tidy();
    untried = singles.length - search.results.size;
    matrix = matrixOf(profiles, circumstances, singles, search.results, onNodes);
    if (search.outputs.events === 0 && scenario.lifecycle.compare !== false)
      notes.push(
        'No output was compared. That needs the same keys in each run, and a message or a row that is about one event.',
      );
  }
  const leftOut = [...trials.reference.ignored].sort();
  progress.show('');
  const findings =
    search?.findings.all.map((found) => writeFinding(found, scenario, options.scenarioPath, out, leftOut)) ??
    [];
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
    outputs: search && search.outputs.events > 0 ? { ...search.outputs, leftOut } : null,
    untouched: trials.coverage.untouched,
    trials: trials.count,
    elapsedMs: Math.round(nowMs() - startMs),
    baseline,
    notes: [
      // The error's message may quote a program's output, so only the terminal gets it.
      ...(interruption ? ['The search ended early, by an interruption or an error.'] : []),
      ...notes,
      ...baseline.findings.filter(isDeclaredCycle).map(({ evidence }) => evidence),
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
