import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Comparison, RunSummary, RunView, TraceView } from '../../render/views.js';
import { call, useGet } from './api.js';
import { formatCount } from './format.js';
import { Await, Badge, Card, Empty, DataTable } from './parts.js';
import { ReportPage } from './report-page.js';

function Run({ id }: { id: string }): VNode {
  const loadTrace = (key: string): Promise<TraceView> =>
    call(`runs/${id}/trace?key=${encodeURIComponent(key)}`);
  return (
    <Await loaded={useGet<RunView>(`runs/${id}`)}>
      {(run) => <ReportPage run={run} loadTrace={loadTrace} />}
    </Await>
  );
}

function SideBySide({ before, after }: { before: string; after: string }): VNode {
  const loaded = useGet<Comparison>(`runs/${after}/since/${before}`);
  return (
    <div class="stack">
      <Card title="What differs" name="list">
        <Await loaded={loaded}>
          {({ rows }) => (
            <DataTable
              head={['What', 'Left', 'Right']}
              numeric={[1, 2]}
              rows={rows.map((row) => [row.what, row.before ?? '–', row.after ?? '–'])}
            />
          )}
        </Await>
      </Card>
      <div class="pair">
        <Run id={before} />
        <Run id={after} />
      </div>
    </div>
  );
}

function List({ runs }: { runs: RunSummary[] }): VNode {
  const [picked, setPicked] = useState<string[]>([]);
  if (runs.length === 0)
    return (
      <Empty title="No run has been recorded here">
        Each <code>eventsim run</code> in this folder will appear. For another folder, give{' '}
        <code>--runs</code>.
      </Empty>
    );
  const toggle = (id: string): void =>
    setPicked(picked.includes(id) ? picked.filter((other) => other !== id) : [...picked.slice(-1), id]);
  const oldestFirst = runs
    .map(({ id }) => id)
    .filter((id) => picked.includes(id))
    .reverse();
  return (
    <Card
      title="Past runs"
      tools={
        <button
          class="primary"
          disabled={picked.length < 2}
          onClick={() => (location.hash = `runs/${oldestFirst.join('/')}`)}
        >
          Compare two
        </button>
      }
    >
      <DataTable
        head={['', 'Verdict', 'Scenario', 'Ended', 'Emitted', 'Lost']}
        numeric={[4, 5]}
        rows={runs.map(({ id, name, verdict, endedAtMs, emitted, lost }) => [
          <input
            type="checkbox"
            aria-label={`Pick ${name}`}
            checked={picked.includes(id)}
            onChange={() => toggle(id)}
          />,
          <Badge tone={verdict} />,
          <a href={`#runs/${id}`}>{name}</a>,
          new Date(endedAtMs).toLocaleString(),
          formatCount(emitted),
          formatCount(lost),
        ])}
      />
    </Card>
  );
}

function AllRuns(): VNode {
  return <Await loaded={useGet<RunSummary[]>('runs', 3000)}>{(runs) => <List runs={runs} />}</Await>;
}

export function RunsPage({ ids }: { ids: string[] }): VNode {
  const [first, second] = ids.map(encodeURIComponent);
  return first && second ? (
    <SideBySide before={first} after={second} />
  ) : first ? (
    <Run id={first} />
  ) : (
    <AllRuns />
  );
}
