import type { Constraint } from '../../runtime/constraints/variables.js';
import { checkConstraints, elementConstraints } from './verdict/constraints.js';
import { verdictOf } from './verdict/verdict.js';
import { withBuiltInExpectations } from './verdict/built-in-expectations.js';
import { checkExpectation, onPartOfRun } from './verdict/expectation.js';
import { remediesOf } from './verdict/suggest-remedies.js';
import type { Trace } from './measures/trace.js';
import { diagnose } from './diagnosis/diagnose.js';
import { cutShort, readManifest } from '../recording/recording.js';
import { measure } from './measure.js';
import type { ComponentReport, Report } from '../recording/report.js';

export interface Judging {
  /** Where to write the outcome of each lifecycle, as one line of JSON each. */
  lifecyclesFile?: string;
  /** In place of those of the run. */
  expect?: readonly string[] | undefined;
  constraints?: readonly Constraint[] | undefined;
}

function ranked(components: Report['components'], by: (component: ComponentReport) => number): string[] {
  return Object.entries(components)
    .filter(([, { latency }]) => latency)
    .sort(([, a], [, b]) => by(b) - by(a))
    .map(([name]) => name);
}

/** Judges a run from its files alone. */
export async function analyseRecording(
  folder: string,
  judging: Judging = {},
): Promise<{ report: Report; traces: Trace[] }> {
  const manifest = readManifest(folder);
  const { lifecyclesFile, expect = manifest.expect, constraints: stated = manifest.constraints } = judging;
  const {
    measured: counts,
    blind,
    unknowns,
    doubts,
    unsettled,
    notes,
    criticalPath,
    channels,
    quality,
    traces,
  } = await measure(folder, { ...manifest, expect: [...expect] }, lifecyclesFile);
  const measured = { ...counts, findings: await diagnose(folder, manifest, counts.order) };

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
    ...(await checkConstraints(folder, all, { manifest, blind, lifecycles: counts.lifecycles, isCut })),
    ...elementConstraints(manifest),
  ];
  const checks = [...expectations, ...constraints, ...manifest.health];
  // What failed may be the run's own doing.
  for (const check of manifest.spoiled.length > 0 ? checks : [])
    if (check.result === 'fail')
      Object.assign(check, { result: 'inconclusive', reason: 'the run was spoiled' });
  const verdict = verdictOf(checks, reasons);
  const storeCount = manifest.scene.ends.filter(({ store }) => store !== null).length;
  const isEachChecked = manifest.scene.ends.every(({ store, isShared }) => store !== null && !isShared);
  const report: Report = {
    format: 1,
    verdict,
    restsOn: storeCount === 0 ? 'acks' : isEachChecked ? 'effects' : 'effects and acks',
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
    quality,
    detected: manifest.detected.map((each) => ({
      ...each,
      fromMs: Math.round(each.fromMs - manifest.startMs),
      toMs: each.toMs && Math.round(each.toMs - manifest.startMs),
    })),
    unknowns,
    reasons,
    remedies:
      verdict === 'inconclusive' ? remediesOf({ doubts, unknowns, unsettled, expectations }, manifest) : [],
    notes: [...(manifest.obstacles ?? []), ...notes],
    recording: folder,
  };
  return { report, traces };
}

/** The same as `analyseRecording`, for a caller that needs only the report. */
export const judgeRecording = async (folder: string, judging?: Judging): Promise<Report> =>
  (await analyseRecording(folder, judging)).report;
