import { join } from 'node:path';
import { writeTextFile } from '../../base/files/text-file.js';
import { plainJson } from '../../base/text.js';
import { analyseRecording } from '../analysis/judge-recording.js';
import { lifecyclesPathIn } from '../recording/lifecycles-file.js';
import { cutShort, readManifest } from '../recording/recording.js';
import type { Report } from '../recording/report.js';
import { packedPartsOf } from './packed-parts.js';
import { pageOf } from './page.js';
import { runViewOf } from './run-view.js';
import type { ReportFile } from './views.js';

/** Judges the recording in `folder`, and adds report.json, report.html and lifecycles.jsonl to it. */
export async function judgeAndWriteReport(folder: string, isPassDiscarded = false): Promise<Report> {
  const { report, judge } = await analyseRecording(folder, { lifecyclesFile: lifecyclesPathIn(folder) });
  writeTextFile(join(folder, 'report.json'), `${plainJson(JSON.stringify(report, null, 2))}\n`);
  if (isPassDiscarded && report.verdict === 'pass') return report;
  const { parts, omissions } = await packedPartsOf(
    report,
    judge,
    cutShort(folder, readManifest(folder)).length > 0,
  );
  const contents: ReportFile = { run: await runViewOf(report), example: parts.traces[0], omissions };
  writeTextFile(join(folder, 'report.html'), pageOf(contents, parts));
  return report;
}
