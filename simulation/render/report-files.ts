import { join } from 'node:path';
import { writeTextFile } from '../../base/files/text-file.js';
import { plainJson } from '../../base/text.js';
import { analyseRecording } from '../analysis/judge-recording.js';
import type { Report } from '../recording/report.js';
import { pageOf } from './page.js';
import { runViewOf } from './run-view.js';

/** Judges the recording in `folder`, and adds report.json, report.html and lifecycles.jsonl to it. */
export async function judgeAndWriteReport(folder: string, isPassDiscarded = false): Promise<Report> {
  const lifecyclesFile = join(folder, 'lifecycles.jsonl');
  const { report, traces } = await analyseRecording(folder, { lifecyclesFile });
  writeTextFile(join(folder, 'report.json'), `${plainJson(JSON.stringify(report, null, 2))}\n`);
  if (isPassDiscarded && report.verdict === 'pass') return report;
  writeTextFile(join(folder, 'report.html'), pageOf(await runViewOf(report, traces)));
  return report;
}
