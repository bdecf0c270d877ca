import type { Verdict } from '../../recording/report.js';

/** The result of `eventsim run --runs`, as `--json` prints it and runs.json holds it. */
export interface RunsReport {
  format: 1;
  /** `fail` if any run failed, `pass` if all passed, and otherwise `inconclusive`. */
  verdict: Verdict;
  name: string;
  failed: number;
  inconclusive: number;
  /** The 95 % interval for the share of runs that fail. An inconclusive run could have gone either way, and widens it. */
  failureRate: { least: number; most: number };
  runs: { seed: number; verdict: Verdict; lost: number; doubled: number; recording: string }[];
}

const z = 1.959964;

/** Wilson's score interval, which unlike the usual one stays meaningful when no run fails, or all do. */
export function wilsonInterval(hits: number, runs: number): [least: number, most: number] {
  const centre = (hits + (z * z) / 2) / (runs + z * z);
  const half = (z * Math.sqrt((hits * (runs - hits)) / runs + (z * z) / 4)) / (runs + z * z);
  return [hits === 0 ? 0 : centre - half, hits === runs ? 1 : centre + half];
}

export function runsReportOf(name: string, runs: RunsReport['runs']): RunsReport {
  const count = (wanted: Verdict): number => runs.filter(({ verdict }) => verdict === wanted).length;
  const [failed, inconclusive] = [count('fail'), count('inconclusive')];
  const [[least], [, most]] = [
    wilsonInterval(failed, runs.length),
    wilsonInterval(failed + inconclusive, runs.length),
  ];
  const verdict = failed > 0 ? 'fail' : inconclusive > 0 ? 'inconclusive' : 'pass';
  return { format: 1, verdict, name, failed, inconclusive, failureRate: { least, most }, runs };
}
