import { nodeFailureRows } from '../../render/cluster-text.js';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { grounds } from '../../render/grounds.js';
import type { LossRow } from '../../recording/report.js';
import type { RunView, TraceView } from '../../render/views.js';
import { percentRight } from '../../render/outputs-text.js';
import { FindingItems } from './finding-list.js';
import { formatCount, percent, place, short, time } from './format.js';
import { Graph } from './graph.js';
import { Badge, Card, DataTable, Tiles } from './parts.js';
import { TimelineCharts } from './timeline.js';
import { TraceDialog, TraceGraph } from './trace.js';

interface Props {
  run: RunView;
  /** Fetches the trace of any lifecycle. Without it, only the traces that are embedded in the page can be opened. */
  loadTrace?: (key: string) => Promise<TraceView>;
}

export function ReportPage({
  run: { report, checks, graph, points, marks, traces },
  loadTrace,
}: Props): VNode {
  const { verdict, lifecycles, findings } = report;
  const [traced, setTraced] = useState<string>();
  const load = (key: string): Promise<TraceView> | undefined => {
    const own = traces.find((trace) => trace.key === key);
    return own ? Promise.resolve(own) : loadTrace?.(key);
  };
  const example = (key: string): VNode =>
    loadTrace || traces.some((trace) => trace.key === key) ? (
      <button class="link" onClick={() => setTraced(key)}>
        {key}
      </button>
    ) : (
      <span class="key">{key}</span>
    );
  const losses = (title: string, rows: LossRow[]): VNode | false =>
    rows.length > 0 && (
      <Card title={title}>
        <DataTable
          head={['Where', 'Count', 'Cause', 'For example']}
          numeric={[1]}
          rows={rows.map((row) => [
            place(row),
            formatCount(row.count),
            row.detail ? `${row.cause}. ${row.detail}` : row.cause,
            row.examples.map(example),
          ])}
        />
      </Card>
    );
  const [first] = traces;
  const [failureHead = [], ...failureRows] = nodeFailureRows(report.cluster?.failures ?? []);
  return (
    <div class="stack report">
      <section class={`card verdict ${verdict}`} aria-label="Verdict">
        <h1>
          <Badge tone={verdict} /> {report.name}{' '}
          <small>{`seed ${report.seed}, ${time(report.runTimeMs)}; ${grounds[report.restsOn]}`}</small>
        </h1>
        <ul>
          {checks.map(({ name, result, detail }) => (
            <li>
              <Badge tone={result} /> <code>{name}</code> {detail}
            </li>
          ))}
          {report.reasons.map((reason) => (
            <li>
              <Badge tone="inconclusive" /> {reason}
            </li>
          ))}
          {report.remedies.map(({ purpose, under, line }) => (
            <li>
              {purpose}. Under {under}, add <code>{line}</code>
            </li>
          ))}
        </ul>
      </section>
      <Tiles
        tiles={[
          ['Emitted', formatCount(lifecycles.emitted)],
          ['Succeeded', formatCount(lifecycles.succeeded)],
          ['Lost', formatCount(lifecycles.lost), lifecycles.lost > 0 && 'bad'],
          ['Unknown', formatCount(lifecycles.unknown), lifecycles.unknown > 0 && 'warn'],
          ['Duplicated', formatCount(lifecycles.duplicated)],
          ...(report.outputs
            ? [['Right outputs', percentRight(report.outputs.right)] satisfies [string, string]]
            : []),
          ['Latency p99', time(report.latency?.p99)],
          ['Reliability', percent(report.quality.reliability)],
          ['Per second', short(report.quality.throughput)],
        ]}
      />
      <Graph graph={graph} />
      <TimelineCharts
        points={points}
        marks={marks}
        fromMs={0}
        toMs={Math.max(1000, report.runTimeMs, points.at(-1)?.atMs ?? 0)}
      />
      {losses('Lost', report.losses)}
      {losses('Unknown', report.unknowns)}
      {findings.length > 0 && (
        <Card title="Findings">
          <ul class="findings">
            <FindingItems findings={findings} />
          </ul>
        </Card>
      )}
      {first && (
        <Card title={`An example: lifecycle ${first.key}`}>
          <TraceGraph trace={first} />
        </Card>
      )}
      <div class="pair">
        <Card title="Latency by component">
          <DataTable
            head={['Component', 'Received', 'Mean', 'p99', 'Load', 'Busy']}
            numeric={[1, 2, 3, 4, 5]}
            rows={Object.entries(report.components).map(([name, { received, latency, load: inHand }]) => [
              name,
              formatCount(received),
              time(latency?.mean),
              time(latency?.p99),
              inHand.toFixed(2),
              percent(report.quality.utilization[name]),
            ])}
          />
        </Card>
        {report.faults.length > 0 && (
          <Card title="Faults">
            <DataTable
              head={['Fault', 'Fired', 'Detail']}
              numeric={[1]}
              rows={report.faults.map(({ kind, label, fired, details, kills = [] }) => [
                `${kind} ${label}`,
                formatCount(fired),
                [...details, ...kills.map(({ instance, inFlight }) => `${instance}: ${inFlight} in flight`)]
                  .slice(0, 3)
                  .join('; '),
              ])}
            />
          </Card>
        )}
      </div>
      {failureRows.length > 0 && (
        <Card title="Failures of nodes">
          <DataTable head={failureHead} rows={failureRows} />
        </Card>
      )}
      <Card title="Mean latency by hop">
        <DataTable
          head={['Hop', 'Publication', 'Queueing', 'Handling']}
          numeric={[1, 2, 3]}
          rows={report.quality.hops.map(({ from, to, publication, queueing, handling }) => [
            `${from} → ${to}`,
            time(publication?.mean),
            time(queueing?.mean),
            time(handling?.mean),
          ])}
        />
      </Card>
      <Card title="Traffic by channel">
        <DataTable
          head={['Channel', 'Queue', 'Delivered', 'Bytes', 'Bytes a second']}
          numeric={[2, 3, 4]}
          rows={report.channels.map(({ from, to, queue, delivered, bytes, bytesPerSecond }) => [
            `${from} → ${to}`,
            queue,
            ...[delivered, bytes, bytesPerSecond].map((figure) =>
              typeof figure === 'number' ? formatCount(Math.round(figure)) : '–',
            ),
          ])}
        />
      </Card>
      {report.notes.length > 0 && (
        <Card title="Notes">
          <ul class="findings">
            {report.notes.map((note) => (
              <li>{note}</li>
            ))}
          </ul>
        </Card>
      )}
      {traced !== undefined && (
        <TraceDialog
          lifecycle={traced}
          load={(key) =>
            load(key) ??
            Promise.reject(new Error('This report does not include the trace of that lifecycle.'))
          }
          onClose={() => setTraced(undefined)}
        />
      )}
    </div>
  );
}
