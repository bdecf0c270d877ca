import { resolve } from 'node:path';
import { exitCodes, InputError } from '../base/errors.js';
import { expectationProblem } from '../simulation/scenario/report-variables.js';
import { compare, comparisonText } from '../simulation/render/compare.js';
import { judgeRecording, type Judging } from '../simulation/analysis/judge-recording.js';
import { junitOf, unfinishedJunit } from '../simulation/render/junit.js';
import { latencyText } from '../simulation/render/latency-text.js';
import { summaryOf } from '../simulation/render/summary.js';
import { readManifest } from '../simulation/recording/recording.js';
import { constraintsOf, withoutPath } from '../simulation/scenario/checks-section.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { allNames } from '../simulation/scenario/system-section.js';
import { limitHeapGrowth } from './heap.js';
import { writeJunit } from './junit-file.js';
import { inColour, print, printJson } from './output.js';

export interface ReportFlags {
  expect: string[];
  scenario?: string;
  compare?: string;
  junit?: string;
  latency?: boolean;
  json?: boolean;
}

async function judgingOf(folder: string, flags: ReportFlags): Promise<Judging> {
  const scenario = flags.scenario === undefined ? undefined : await loadScenario(flags.scenario);
  const expect = flags.expect.length > 0 ? flags.expect : scenario?.expect;
  const { scene, order, comparison } = readManifest(folder);
  const names = scene.started.flatMap(([, components]) => components);
  for (const source of expect ?? []) {
    const has = {
      effects: scene.ends.some(({ store }) => store !== null),
      order: order !== null,
      outputs: comparison !== undefined,
    };
    const problem = expectationProblem(source, names.length > 0 ? names : undefined, has);
    if (problem) throw new InputError(problem);
  }
  return {
    expect,
    constraints: scenario && constraintsOf(scenario.constraints, allNames(scenario.system)).map(withoutPath),
  };
}

export async function report(folder: string, flags: ReportFlags): Promise<number> {
  limitHeapGrowth();
  writeJunit(flags.junit, () => unfinishedJunit(folder));
  const judging = await judgingOf(folder, flags);
  const judged = await judgeRecording(resolve(folder), judging);
  const comparison =
    flags.compare === undefined
      ? undefined
      : compare(await judgeRecording(resolve(flags.compare), judging), judged);
  writeJunit(flags.junit, () => junitOf(judged));
  if (flags.json) printJson(comparison ?? judged);
  else
    print(
      comparison
        ? comparisonText(comparison)
        : summaryOf(judged, inColour) + (flags.latency ? latencyText(judged) : ''),
    );
  return exitCodes[judged.verdict];
}
