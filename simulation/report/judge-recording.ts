import { join } from 'node:path';
import { writeTextFile } from '../../runtime/text-file.js';
import type { Constraint } from '../../runtime/constraints/variables.js';
import { plainJson } from '../../schemas/text.js';
import { checkConstraints, elementConstraints } from '../checks/constraints.js';
import { verdictOf } from '../checks/evidence.js';
import { checkExpectation, onPartOfRun } from '../checks/expectation.js';
import { reads } from '../checks/report-variables.js';
import { pageOf } from '../console/page.js';
import { runViewOf } from '../console/run-view.js';
import { diagnose } from '../diagnosis/diagnose.js';
import { cutShort, readManifest } from '../run/recording.js';
import { measure } from './measure.js';
import type { ComponentReport, Report } from './report.js';

export interface Judging {
  /** Write report.json, report.html and lifecycles.jsonl into the recording. */
  keep?: boolean;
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
export async function judgeRecording(folder: string, judging: Judging = {}): Promise<Report> {
  const manifest = readManifest(folder);
  const { keep = false, expect = manifest.expect, constraints: stated = manifest.constraints } = judging;
  const {
    measured: counts,
    blind,
    unknowns,
    reasons,
    notes,
    criticalPath,
    channels,
    quality,
    traces,
  } = await measure(folder, manifest, keep);
  const measured = { ...counts, findings: await diagnose(folder, manifest, counts.order) };

  const cut = cutShort(folder, manifest);
  const isCut = cut.length > 0;
  reasons.unshift(...cut.map((name) => `The recording's ${name} is cut short.`));

  // Whoever names an order means it to be kept.
  const isOrderUnasked = manifest.order !== null && !expect.some((source) => reads(source, 'order'));
  const expectations = [...expect, ...(isOrderUnasked ? ['order.outOfOrder == 0'] : [])]
    .map((expression) => checkExpectation(expression, measured, unknowns))
    .map((each) => (isCut ? onPartOfRun(each) : each));
  const all = [...stated, ...manifest.declaredConstraints];
  const constraints = [
    ...(await checkConstraints(folder, all, { manifest, blind, lifecycles: counts.lifecycles, isCut })),
    ...elementConstraints(manifest),
  ];
  const report: Report = {
    format: 1,
    verdict: verdictOf([...expectations, ...constraints, ...manifest.health], reasons),
    name: manifest.name,
    seed: manifest.seed,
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
    notes,
    recording: folder,
  };
  if (keep) {
    writeTextFile(join(folder, 'report.json'), `${plainJson(JSON.stringify(report, null, 2))}\n`);
    writeTextFile(join(folder, 'report.html'), pageOf(await runViewOf(report, traces)));
  }
  return report;
}
