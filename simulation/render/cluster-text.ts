import { seconds } from '../../base/text.js';
import type { NodeFailureReport } from '../recording/report.js';

/** The heading, and then one row for each failure of a node. The summary and the report's page both show this table. */
export function nodeFailureRows(failures: readonly NodeFailureReport[]): string[][] {
  const listed = (times: Record<string, number | null>): string =>
    Object.entries(times)
      .map(([name, ms]) => `${name} ${ms === null ? 'never' : seconds(ms)}`)
      .join(', ') || 'none';
  return [
    ['Node failure', 'Back after', 'Without a leader', 'Consuming again after'],
    ...failures.map(({ node, how, fromMs, toMs, withoutLeaderMs, consumingAgainMs }) => [
      `node ${node} ${how} at ${seconds(fromMs)}`,
      toMs === null ? 'never' : seconds(toMs - fromMs),
      listed(withoutLeaderMs),
      listed(consumingAgainMs),
    ]),
  ];
}
