import { counted, plain } from '../../base/text.js';
import { clip } from './checks.js';
import type { HopReport, Latency, Report } from '../recording/report.js';
import { firstOf, ms, table } from './text-table.js';

const maxShown = { components: 30, hops: 10, channels: 10, steps: 12 };

function pathLines({ criticalPath }: Report): string[] {
  if (!criticalPath || criticalPath.steps.length < 2) return [];
  const steps = criticalPath.steps.map(
    ({ component, waitMs, workMs }) => `${component} ${ms(waitMs + workMs)}`,
  );
  const shown = steps.length > maxShown.steps ? [...steps.slice(0, maxShown.steps), '…'] : steps;
  return [
    plain(`Critical path of ${counted(criticalPath.lifecycles, 'lifecycle')}, in ms: ${shown.join(' → ')}`),
  ];
}

function hopLines({ quality: { hops, reliability, throughput } }: Report): string[] {
  const waitMs = ({ publication, queueing }: HopReport): number =>
    (publication?.mean ?? 0) + (queueing?.mean ?? 0);
  return [
    ...firstOf(
      hops.toSorted((a, b) => waitMs(b) - waitMs(a)),
      maxShown.hops,
      (shown) =>
        table([
          ['Hops, mean ms', 'publication', 'queueing', 'handling'],
          ...shown.map(({ from, to, publication, queueing, handling }) => [
            `  ${clip(`${from} → ${to}`)}`,
            ...[publication, queueing, handling].map((part) => (part ? ms(part.mean) : '-')),
          ]),
        ]),
    ),
    // The share is rounded down, so that one loss in a million does not read as 100 %.
    ...(reliability === null
      ? []
      : [
          `Reliability ${(Math.floor(reliability * 1e4 + 1e-9) / 100).toFixed(2)} %, throughput ${ms(throughput)}/s`,
        ]),
  ];
}

const channelLines = ({ channels }: Report): string[] =>
  firstOf(
    channels.toSorted((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0)),
    maxShown.channels,
    (shown) =>
      table([
        ['Channels', 'queue', 'delivered', 'bytes', 'bytes/s'],
        ...shown.map(({ from, to, queue, delivered, bytes, bytesPerSecond }) => [
          `  ${clip(`${from} → ${to}`)}`,
          clip(queue),
          ...[delivered, bytes, bytesPerSecond].map((figure) => figure?.toFixed(0) ?? '-'),
        ]),
      ]),
  );

const latencyCells = (latency: Latency | null): string[] =>
  latency ? [latency.mean, latency.p50, latency.p99].map(ms) : ['-', '-', '-'];

/**
 * Gives the tables that `--latency` prints: where the time went by component, by hop and along the critical path, and what
 * each channel carried.
 */
export function latencyText(report: Report): string {
  const rank = (name: string): number => report.components[name]?.latency?.mean ?? -1;
  const components = Object.entries(report.components).toSorted(([a], [b]) => rank(b) - rank(a));
  return [
    ...firstOf(components, maxShown.components, (shown) =>
      table([
        ['Latency in ms', 'received', 'mean', 'p50', 'p99', 'load', 'busy'],
        ['  end to end', '', ...latencyCells(report.latency)],
        ...shown.map(([name, { received, latency, load }]) => [
          `  ${clip(name)}`,
          String(received),
          ...latencyCells(latency),
          load.toFixed(2),
          report.quality.utilization[name]?.toFixed(2) ?? '-',
        ]),
      ]),
    ),
    ...hopLines(report),
    ...pathLines(report),
    ...channelLines(report),
    '',
  ].join('\n');
}
