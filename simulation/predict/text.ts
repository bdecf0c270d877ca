import { plain } from '../../base/text.js';
import { clip } from '../render/checks.js';
import { ms, table } from '../render/text-table.js';
import type { Prediction } from './predict.js';

export function predictionText({
  rate,
  recordedRate,
  bottleneck,
  maxRate,
  latencyMs,
  latencyAtRandomMs,
  components,
  assumptions,
}: Prediction): string {
  const figure = (value: number | null): string => (value === null || value === Infinity ? '-' : ms(value));
  return [
    `The highest sustainable rate is ${ms(maxRate)}/s, and the bottleneck is ${plain(bottleneck)}. The recording had ${ms(recordedRate)}/s.`,
    latencyMs === null
      ? `At ${ms(rate)}/s its queue grows without end.`
      : `At ${ms(rate)}/s the mean latency is ${ms(latencyMs)} ms, or ${figure(latencyAtRandomMs)} ms if events come at random.`,
    '',
    ...table([
      ['Component', 'instances', 'at once', 'visits', 'work, ms', 'wait, ms', 'busy', 'highest rate'],
      ...components.map((each) => [
        `  ${clip(each.name)}`,
        String(each.instances),
        String(each.concurrency),
        each.visits.toFixed(2),
        figure(each.serviceMs),
        figure(each.waitMs),
        each.utilization.toFixed(2),
        figure(each.maxRate),
      ]),
    ]),
    '',
    'Assumptions',
    ...assumptions.map((line) => `  ${plain(line)}`),
    '',
  ].join('\n');
}
