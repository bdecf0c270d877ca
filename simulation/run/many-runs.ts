import { join } from 'node:path';
import { writeTextFile } from '../../base/files/text-file.js';
import { plainJson } from '../../base/text.js';
import type { RunnableScenario } from '../actions/load-scenario.js';
import { type RunsReport, runsReportOf } from '../analysis/verdict/many-runs.js';
import type { OutFolder } from '../recording/out/out-folder.js';
import type { Progress } from '../render/progress.js';
import type { Session } from './session.js';

/** Runs the scenario with its own seed and each of the next ones, `count` in all, and gives one verdict over them. */
export async function runMany(
  scenario: RunnableScenario,
  count: number,
  session: Session,
  out: OutFolder,
  progress: Progress,
): Promise<RunsReport> {
  session.lookAfter(out);
  const runs: RunsReport['runs'] = [];
  for (let { seed } = scenario; runs.length < count; seed++) {
    const { verdict, lifecycles, effects, recording } = await session.run(
      { ...scenario, seed },
      join(out.path, `seed-${seed}`),
    );
    runs.push({ seed, verdict, lost: lifecycles.lost, doubled: effects?.doubled ?? 0, recording });
    progress.say(`Run ${runs.length} of ${count}, seed ${seed}: ${verdict}`);
  }
  const report = runsReportOf(scenario.name, runs);
  writeTextFile(join(out.path, 'runs.json'), `${plainJson(JSON.stringify(report, null, 2))}\n`);
  out.complete();
  return report;
}
