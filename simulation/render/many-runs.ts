import { counted, plain } from '../../base/text.js';
import type { RunsReport } from '../analysis/verdict/many-runs.js';
import { evidenceCase, suiteOf } from './junit.js';
import { nearby } from './summary.js';

const maxRunsListed = 10;

const percent = (share: number): string => `${(100 * share).toFixed(1)} %`;

const detailOf = ({ verdict, lost, doubled, recording }: RunsReport['runs'][number]): string =>
  `${verdict}, ${lost} lost, ${doubled} doubled. See ${nearby(recording)}`;

export function runsText({ verdict, name, failed, inconclusive, failureRate, runs }: RunsReport): string {
  const others = runs.filter((run) => run.verdict !== 'pass');
  const lines = [
    `${verdict.toUpperCase()}  ${name}: failed in ${failed} of ${counted(runs.length, 'run')}${inconclusive > 0 ? `, and ${inconclusive} inconclusive` : ''}`,
    `With 95 % confidence, between ${percent(failureRate.least)} and ${percent(failureRate.most)} of such runs fail.`,
    ...others.slice(0, maxRunsListed).map((run) => `  seed ${run.seed}: ${detailOf(run)}`),
    ...(others.length > maxRunsListed ? [`  and ${others.length - maxRunsListed} more in runs.json`] : []),
  ];
  return `${lines.map(plain).join('\n')}\n`;
}

/** A case for each seed. */
export function runsJunit(report: RunsReport, elapsedMs: number): string {
  const cases = report.runs.map((run) => ({
    kind: 'seeds',
    name: `seed ${run.seed}`,
    result: run.verdict,
    detail: detailOf(run),
  }));
  return suiteOf(report.name, [...cases, evidenceCase([])], elapsedMs, runsText(report));
}
