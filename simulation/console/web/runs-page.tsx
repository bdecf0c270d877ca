import type { VNode } from 'preact';
import type { Comparison, RunSummary, RunView } from '../../render/views.js';
import { grounds } from '../../render/grounds.js';
import { call, useGet } from './api.js';
import type { EventSource } from './event-list.js';
import { formatCount } from './format.js';
import { Await, Badge, Card, Empty, DataTable } from './parts.js';
import { amendPlace, usePlace, useTitle } from './place.js';
import { ReportPage } from './report-page.js';

const sourceOf = (id: string): EventSource => ({
  list: () => call(`runs/${id}/events`),
  trace: (key) => call(`runs/${id}/trace?key=${encodeURIComponent(key)}`),
});

const endOf = ({ endedAtMs }: RunSummary): string => new Date(endedAtMs).toLocaleString();

function Run({ id }: { id: string }): VNode {
  const loaded = useGet<RunView>(`runs/${id}`);
  const report = loaded.value?.report;
  useTitle(report ? `${report.verdict.toUpperCase()}: ${report.name}` : 'Run');
  return <Await loaded={loaded}>{(run) => <ReportPage run={run} source={sourceOf(id)} />}</Await>;
}

function Beside({ id, traceName }: { id: string; traceName: string }): VNode {
  return (
    <Await loaded={useGet<RunView>(`runs/${id}`)}>
      {(run) => <ReportPage run={run} source={sourceOf(id)} traceName={traceName} />}
    </Await>
  );
}

function SideBySide({ before, after }: { before: string; after: string }): VNode {
  const loaded = useGet<Comparison>(`runs/${after}/since/${before}`);
  const all = useGet<RunSummary[]>('runs').value;
  const runs = [before, after].map((id) => all?.find((run) => run.id === id));
  useTitle(all ? `Compare ${runs.map((run) => run?.name).join(' with ')}` : 'Compare');
  return (
    <div class="stack">
      <Card title="What differs" name="whole">
        <Await loaded={loaded}>
          {({ rows }) => (
            <DataTable
              head={['What', ...runs.map((run) => (run ? `${run.name}, ${endOf(run)}` : ''))]}
              numeric={[1, 2]}
              rows={rows.map((row) => [row.what, row.before ?? '–', row.after ?? '–'])}
            />
          )}
        </Await>
      </Card>
      <div class="pair">
        <Beside id={before} traceName="trace" />
        <Beside id={after} traceName="laterTrace" />
      </div>
    </div>
  );
}

function List({ runs }: { runs: RunSummary[] }): VNode {
  const chosen = usePlace().query.get('picked')?.split('-') ?? [];
  const picked = chosen.filter((id) => runs.some((run) => run.id === id));
  if (runs.length === 0)
    return (
      <Empty title="No run has been recorded here">
        Each <code>eventsim run</code> in this folder will appear. For another folder, give{' '}
        <code>--runs</code>.
      </Empty>
    );
  function toggle(id: string): void {
    const ids = picked.includes(id) ? picked.filter((other) => other !== id) : [...picked.slice(-1), id];
    amendPlace({ picked: ids.join('-') || undefined });
  }
  const oldestFirst = runs
    .map(({ id }) => id)
    .filter((id) => picked.includes(id))
    .reverse();
  return (
    <Card
      title="Past runs"
      name="whole"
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
        head={['', 'Verdict', 'Scenario', 'Evidence', 'Ended', 'Emitted', 'Lost']}
        numeric={[5, 6]}
        rows={runs.map((run) => [
          <input
            type="checkbox"
            aria-label={`Pick ${run.name}`}
            checked={picked.includes(run.id)}
            onChange={() => toggle(run.id)}
          />,
          <Badge tone={run.verdict} />,
          <a href={`#runs/${run.id}`}>{run.name}</a>,
          grounds[run.restsOn],
          endOf(run),
          formatCount(run.emitted),
          formatCount(run.lost),
        ])}
      />
    </Card>
  );
}

function AllRuns(): VNode {
  useTitle('Runs');
  return <Await loaded={useGet<RunSummary[]>('runs', 3000)}>{(runs) => <List runs={runs} />}</Await>;
}

export function RunsPage({ ids }: { ids: string[] }): VNode {
  const [first, second] = ids.map(encodeURIComponent);
  return first && second ? (
    <SideBySide before={first} after={second} />
  ) : first ? (
    <Run key={first} id={first} />
  ) : (
    <AllRuns />
  );
}
