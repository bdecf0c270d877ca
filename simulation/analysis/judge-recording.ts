import type { Constraint } from '../../constraints/variables.js';
import { checkConstraints, elementConstraints } from './verdict/constraints.js';
import { verdictOf } from './verdict/verdict.js';
import { evidenceOf } from './verdict/rests-on.js';
import { withBuiltInExpectations } from './verdict/built-in-expectations.js';
import { checkExpectation, onPartOfRun } from './verdict/expectation.js';
import { remediesOf } from './verdict/suggest-remedies.js';
import type { Judge } from '../../ledger/judge/judge.js';
import { runChecks } from './checks/table.js';
import { Diagnosis } from './diagnosis/diagnose.js';
import { notesOn } from './notes.js';
import { cutShort, readManifest } from '../recording/recording.js';
import { measure } from './measure.js';
import type { OpenOptions } from './measures/open-recording.js';
import type { ComponentReport, Report } from '../recording/report.js';

export interface Judging extends Pick<OpenOptions, 'newLedger'> {
  /** Where to write the outcome of each lifecycle, as one line of JSON each. */
  lifecyclesFile?: string;
  /** Expectations to evaluate in place of those that the run had. */
  expect?: readonly string[] | undefined;
  /** Constraints to evaluate in place of those that the run had. */
  constraints?: readonly Constraint[] | undefined;
}

function ranked(components: Report['components'], by: (component: ComponentReport) => number): string[] {
  return Object.entries(components)
    .filter(([, { latency }]) => latency)
    .sort(([, a], [, b]) => by(b) - by(a))
    .map(([name]) => name);
}

/**
 * Judges a run from its recording alone, so the same files always give the same report.
 *
 * It works in four steps. `measure` puts every lifecycle in its class and counts them. The checks in checks/table.ts
 * look for reasons why the run proves too little. `Diagnosis` explains what went wrong. At last the expectations and
 * constraints are evaluated, and `verdictOf` gives one verdict over all of it. For example, a run that lost no event,
 * but whose only fault never fired, meets its expectations and is still `inconclusive`.
 *
 * Beside the report, it returns the judge, with which the report's page traces lifecycles.
 */
export async function analyseRecording(
  folder: string,
  options: Judging = {},
): Promise<{ report: Report; judge: Judge }> {
  const manifest = readManifest(folder);
  const {
    newLedger,
    lifecyclesFile,
    expect = manifest.expect,
    constraints: stated = manifest.constraints,
  } = options;
  const diagnosis = new Diagnosis(folder, manifest, newLedger);
  const { evidence, unsettled, sideQueues, unjudgedKeys, criticalPath, channels, dependencies, quality } =
    await measure(
      folder,
      { ...manifest, expect: [...expect] },
      { newLedger, lifecyclesFile, onRow: (row, incarnation) => diagnosis.take(row, incarnation) },
    );
  const { measured: counts, unknowns, judge } = evidence;
  const { componentsWithGaps } = judge.context;
  const doubts = runChecks(evidence);
  const notes = notesOn(evidence, unjudgedKeys);
  const measured = { ...counts, findings: await diagnosis.findings(judge, counts.order) };

  const cut = cutShort(folder, manifest);
  const isCut = cut.length > 0;
  const reasons = [
    ...cut.map((name) => `The recording's ${name} is cut short.`),
    ...doubts.map(({ reason }) => reason),
  ];

  const expectations = withBuiltInExpectations(expect, measured)
    .map((expression) => checkExpectation(expression, measured, unknowns, unsettled))
    .map((each) => (isCut ? onPartOfRun(each) : each));
  const all = [...stated, ...manifest.declaredConstraints];
  const constraints = [
    ...(await checkConstraints(folder, all, {
      manifest,
      componentsWithGaps,
      lifecycles: counts.lifecycles,
      isCut,
    })),
    ...elementConstraints(manifest),
  ];
  const results = [...expectations, ...constraints, ...manifest.health];
  // If one of the run's own instruments failed, that may have caused the failure, so it is not held against the
  // application.
  for (const each of manifest.spoiled.length > 0 ? results : [])
    if (each.result === 'fail')
      Object.assign(each, {
        result: 'inconclusive',
        reason: 'an instrument of the run failed, which may be the cause',
      });
  const verdict = verdictOf(results, reasons);
  const report: Report = {
    format: 1,
    verdict,
    restsOn: evidenceOf(manifest),
    name: manifest.name,
    seed: manifest.seed,
    ...(manifest.broker && { broker: manifest.broker }),
    expectations,
    constraints,
    health: manifest.health,
    ...measured,
    ranking: {
      byLatency: ranked(measured.components, ({ latency }) => latency?.mean ?? 0),
      byLoad: ranked(measured.components, ({ load }) => load),
    },
    criticalPath,
    channels,
    dependencies,
    quality,
    detected: manifest.detected.map((each) => ({
      ...each,
      fromMs: Math.round(each.fromMs - manifest.startMs),
      toMs: each.toMs && Math.round(each.toMs - manifest.startMs),
    })),
    unknowns,
    reasons,
    remedies:
      verdict === 'inconclusive'
        ? remediesOf({ doubts, unknowns, unsettled, sideQueues, expectations }, manifest)
        : [],
    notes: [...(manifest.obstacles ?? []), ...notes],
    recording: folder,
  };
  return { report, judge };
}

/** The same as `analyseRecording`, for a caller that needs only the report. */
export const judgeRecording = async (folder: string, options?: Judging): Promise<Report> =>
  (await analyseRecording(folder, options)).report;
