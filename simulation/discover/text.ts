import { counted, plain } from '../../base/text.js';
import { summaryOf } from '../render/summary.js';
import { table } from '../render/text-table.js';
import type { Discovery } from './discover.js';
import { listed } from './infer/inference.js';

/** What `discover` prints: the topology, what to look at, and the verdict of the run that checked the scenario. */
export function discoveryText(discovery: Discovery, inColour: boolean, programName: string): string {
  const { scenario, samples, key, ends, events, topology, doubts, report } = discovery;
  const isPass = report.verdict === 'pass';
  const lines = [
    `Followed ${counted(events, 'event')} ${key === null ? 'one at a time' : `by ${plain(key)}`} to ${plain(listed(ends))}`,
    '',
    ...table([
      ['From', 'through', 'to', 'events'],
      ...topology.map((link) => [link.from, link.through, link.to, String(link.events)]),
    ]),
    ...(doubts.length > 0 ? ['', 'Look at these', ...doubts.map((doubt) => `  - ${plain(doubt)}`)] : []),
    '',
    summaryOf(report, inColour).trimEnd(),
    '',
    `Wrote ${plain(scenario)}, which ${isPass ? 'passes' : 'does not pass'} with no faults.`,
    ...(samples === null
      ? []
      : [
          `Wrote ${plain(samples)}, which holds real data: the events as they were sent, with their headers.`,
        ]),
    {
      pass: `Next: ${programName} explore ${plain(scenario)}`,
      inconclusive: `Next: settle the doubts above in that file, and then ${programName} run ${plain(scenario)}`,
      fail: 'Either the application is broken already, or a line of the scenario is wrong. Its comments say what each rests on.',
    }[report.verdict],
  ];
  return `${lines.join('\n')}\n`;
}
