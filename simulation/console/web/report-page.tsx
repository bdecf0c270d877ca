import { nodeFailureRows } from '../../render/cluster-text.js';
import type { VNode } from 'preact';
import { grounds } from '../../render/grounds.js';
import type { LossRow } from '../../recording/report.js';
import type { RunView, TraceView } from '../../render/views.js';
import { percentRight } from '../../render/outputs-text.js';
import { useLoaded } from './api.js';
import { EventsCard, type EventSource, TraceLink } from './event-list.js';
import { FindingItems } from './finding-list.js';
import { formatCount, percent, place, short, time } from './format.js';
import { Graph } from './graph.js';
import { Badge, Card, DataTable, type Tile, Tiles } from './parts.js';
import { TimelineCharts } from './timeline.js';
import { TraceDialog, TraceGraph } from './trace.js';

interface Props {
  run: RunView;
  source: EventSource;
  example?: TraceView | undefined;
  /** The name under which the address holds the key of the open trace. */
  traceName?: string;
}

export function ReportPage({
  run: { report, checks, graph, points, marks },
  source,
  example,
  traceName = 'trace',
}: Props): VNode {
  const { verdict, lifecycles, findings, dependencies = [] } = report;
  const events = useLoaded(report.recording, () => source.list());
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
            row.examples.map((key) => <TraceLink traceName={traceName} lifecycle={key} />),
          ])}
        />
      </Card>
    );
  const [failureHead = [], ...failureRows] = nodeFailureRows(report.cluster?.failures ?? []);
  return (
    <div class="stack report">
      <section class={`card verdict ${verdict}`} aria-label="Verdict">
        <h1>
          <Badge tone={verdict} /> {report.name}{' '}
          <small>{`seed ${report.seed}, ${time(report.runTimeMs)}`}</small>
        </h1>
        <p>This verdict {grounds[report.restsOn]}.</p>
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
            <li class="remedy">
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
          ...(lifecycles.refused > 0 ? [['Refused', formatCount(lifecycles.refused)] satisfies Tile] : []),
          ['Duplicated', formatCount(lifecycles.duplicated)],
          ...(report.effects
            ? [
                [
                  'Doubled',
                  formatCount(report.effects.doubled),
                  report.effects.doubled > 0 && 'bad',
                ] satisfies Tile,
              ]
            : []),
          ...(report.outputs ? [['Right outputs', percentRight(report.outputs.right)] satisfies Tile] : []),
          ['Latency p99', time(report.latency?.p99)],
          ['Reliability', percent(report.quality.reliability)],
          ['Per second', short(report.quality.throughput)],
        ]}
      />
      {findings.length > 0 && (
        <Card title="Findings">
          <ul class="findings">
            <FindingItems findings={findings} />
          </ul>
        </Card>
      )}
      <Graph graph={graph} />
      <TimelineCharts
        points={points}
        marks={marks}
        fromMs={0}
        toMs={Math.max(1000, report.runTimeMs, points.at(-1)?.atMs ?? 0)}
      />
      {losses('Lost', report.losses)}
      {losses('Unknown', report.unknowns)}
      <EventsCard
        loaded={events}
        traceName={traceName}
        none="No event was lost, unknown, doubled or duplicated."
        rest="The recording's lifecycles.jsonl has every event."
        remark={source.remark}
      />
      {example && (
        <Card title={`An example: lifecycle ${example.key}`}>
          <TraceGraph trace={example} />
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
      {dependencies.length > 0 && (
        <Card title="Calls to dependencies">
          <DataTable
            head={['Component', 'Dependency', 'Commits and calls', 'Failed']}
            numeric={[2, 3]}
            rows={dependencies.map(({ component, dependency, calls, failed }) => [
              component,
              dependency,
              formatCount(calls),
              formatCount(failed),
            ])}
          />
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
      <TraceDialog traceName={traceName} load={(key) => source.trace(key)} />
    </div>
  );
}
