import { createWriteStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Judge } from '../../ledger/judge.js';
import { Ledger } from '../../ledger/ledger.js';
import { count, emptyTally } from '../../ledger/outcome.js';
import { byText } from '../../schemas/sets.js';
import { missingEvidence, verdictOf } from '../checks/evidence.js';
import { checkExpectation } from '../checks/expectation.js';
import { readBatches, readManifest } from '../run/recording.js';
import { Activity } from './activity.js';
import { faultReports } from './faults.js';
import { LatencyMeter } from './latency.js';
import { LossTable } from './loss-table.js';
import { notesOn } from './notes.js';
import type { Measurements, Report } from './report.js';

/** Judges a run from its files alone, and writes report.json and lifecycles.jsonl beside them. */
export async function judgeRecording(folder: string): Promise<Report> {
  const manifest = readManifest(folder);
  const ledger = new Ledger();
  const activity = new Activity();
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    for (const row of ledger.add(batch, arrivedAtMs)) activity.take(row);
  });
  const { answers, knowsBindings, started, queues, stored, cutoffMs } = manifest.scene;
  const judge = new Judge(ledger, manifest.rules, {
    answers: new Map(answers),
    knowsBindings,
    started: new Map(started),
    queues: new Map(queues),
    stored: stored ? new Set(stored) : undefined,
    cutoffMs: cutoffMs ?? undefined,
  });

  const lifecycles = emptyTally();
  const [lost, unknown] = [new LossTable(), new LossTable()];
  const endToEnd = new LatencyMeter();
  function* judgeAll(): Generator<string> {
    for (const [key, outcome] of judge.outcomes()) {
      count(lifecycles, outcome);
      if ('loss' in outcome) (outcome.class === 'unknown' ? unknown : lost).add(key, outcome.loss);
      if (outcome.class === 'succeeded' && outcome.elapsedMs !== undefined)
        endToEnd.addUs(outcome.elapsedMs * 1000);
      yield `${JSON.stringify({ key, ...outcome })}\n`;
    }
  }
  await pipeline(judgeAll, createWriteStream(join(folder, 'lifecycles.jsonl')));

  const { survey } = judge;
  const components = activity.components((a, b) => survey.depthOf(a) - survey.depthOf(b) || byText(a, b));
  const measured: Measurements = {
    lifecycles,
    untracked: Object.values(components).reduce((sum, component) => sum + component.untracked, 0),
    losses: lost.rows,
    faults: faultReports(manifest, activity.hits, survey),
    latency: endToEnd.latency,
    components,
    runTimeMs: Math.round(manifest.runTimeMs),
  };
  const evidence = { manifest, measured, unknowns: unknown.rows, activity, survey };
  const expectations = manifest.expect.map((expression) =>
    checkExpectation(expression, measured, evidence.unknowns),
  );
  const reasons = missingEvidence(evidence);
  const strangeKeys =
    cutoffMs === null ? [...ledger.keys()].length - lifecycles.emitted - lifecycles.refused : 0;
  const report: Report = {
    format: 1,
    verdict: verdictOf(expectations, reasons),
    name: manifest.name,
    seed: manifest.seed,
    expectations,
    ...measured,
    unknowns: evidence.unknowns,
    reasons,
    notes: notesOn(evidence, strangeKeys),
    recording: folder,
  };
  writeFileSync(join(folder, 'report.json'), `${JSON.stringify(report, null, 2)}\n`);
  return report;
}
