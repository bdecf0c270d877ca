import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { BrokerNodeView, EventList, LiveView, LogEntry, SystemView } from '../../render/views.js';
import { call, Disconnected, useLoaded } from './api.js';
import { type Choice, isSameChoice } from './choice.js';
import { EventsCard } from './event-list.js';
import { FaultPanel } from './fault-panel.js';
import { clock, formatCount, short, time } from './format.js';
import { Graph } from './graph.js';
import { Await, Badge, Card, Empty, DataTable, Tiles } from './parts.js';
import { amendPlace, usePlace, useTitle } from './place.js';
import { TimelineCharts } from './timeline.js';
import { TraceDialog } from './trace.js';

const pollMs = 500;
const kept = { points: 1800, log: 2000, logShown: 200 };
const spanMs = { least: 30_000, most: 300_000 };

async function refreshed(path: string, before: LiveView | null | undefined): Promise<LiveView | null> {
  const since = before
    ? `?startMs=${before.startMs}&pointMs=${before.points.at(-1)?.atMs ?? -1}&log=${before.log.at(-1)?.number ?? 0}`
    : '';
  const view = await call<LiveView | null>(path + since);
  if (!view || view.startMs !== before?.startMs) return view;
  return {
    ...view,
    points: [...before.points, ...view.points].slice(-kept.points),
    log: [...before.log, ...view.log].slice(-kept.log),
  };
}

function Log({ log }: { log: LogEntry[] }): VNode {
  const [sought, setSought] = useState('');
  const shown = log
    .filter(({ kind, text }) => `${kind} ${text}`.toLowerCase().includes(sought.toLowerCase()))
    .slice(-kept.logShown)
    .reverse();
  return (
    <Card
      title="Log"
      name="list"
      tools={
        <input
          type="search"
          placeholder="Filter"
          aria-label="Filter the log"
          onInput={(event) => setSought(event.currentTarget.value)}
        />
      }
    >
      {shown.length === 0 ? (
        <Empty>{log.length === 0 ? 'Nothing has happened yet.' : 'No line fits the filter.'}</Empty>
      ) : (
        <DataTable
          head={['At', 'Kind', 'What']}
          numeric={[0]}
          rows={shown.map(({ atMs, kind, text }) => [clock(atMs), <Badge tone={kind} />, text])}
        />
      )}
    </Card>
  );
}

interface Choosing {
  choice: Choice | undefined;
  onChoose: (choice: Choice) => void;
}

function Cluster({ nodes, choice, onChoose }: Choosing & { nodes: BrokerNodeView[] }): VNode {
  return (
    <Card title="Cluster">
      <DataTable
        head={['Node', 'State', 'Leads']}
        rows={nodes.map(({ node, failure, queues }) => [
          <button
            aria-pressed={isSameChoice(choice, { kind: 'node', node })}
            onClick={() => onChoose({ kind: 'node', node })}
          >{`Node ${node}`}</button>,
          <Badge tone={failure ? 'fault' : 'up'}>{failure ?? 'up'}</Badge>,
          queues.join(', '),
        ])}
      />
    </Card>
  );
}

function LiveEvents({ path, areEndsGuessed }: { path: string; areEndsGuessed: boolean }): VNode {
  type Revised = EventList & { revision: string };
  const loaded = useLoaded<Revised | undefined>(
    path,
    async (before) => (await call<Revised | null>(`${path}/events?revision=${before?.revision}`)) ?? before,
    2 * pollMs,
  );
  const { value, error } = loaded;
  // An event that got to a guessed end counts as unknown, but nothing is wrong with it.
  const list = value && areEndsGuessed ? { ...value, leftOut: { ...value.leftOut, unknown: 0 } } : value;
  return (
    <EventsCard
      loaded={{ value: list, error }}
      traceName="trace"
      none="No event is lost or overdue."
      rest="Only the latest are kept."
    />
  );
}

function Dashboard({ path, view }: { path: string; view: LiveView }): VNode {
  const { counts, graph, points, nowMs, brokerNodes } = view;
  const [choice, setChoice] = useState<Choice>();
  const recent = points.slice(-3).flatMap(({ succeeded }) => succeeded ?? []);
  const throughput = recent.reduce((sum, each) => sum + each, 0) / (recent.length || 1);
  return (
    <div class="live">
      <div class="stack">
        <Tiles
          tiles={[
            ['Succeeded', formatCount(counts.succeeded)],
            ['Under way', formatCount(counts.open)],
            ['Lost', formatCount(counts.lost), counts.lost > 0 && 'bad'],
            ['Unknown', formatCount(counts.unknown), counts.unknown > 0 && 'warn'],
            ['Throughput', `${short(Math.round(10 * throughput) / 10)}/s`],
            ['Latency p99', time(points.at(-1)?.p99)],
          ]}
        />
        {counts.sampleOneIn !== undefined && (
          <Empty title="These counts are a sample">
            The Tool follows only one key in {counts.sampleOneIn}. An event with another key can be lost
            unseen.
          </Empty>
        )}
        {counts.areEndsGuessed && (
          <Empty title="Nobody has said where events end">
            So none counts as succeeded. Start a Tool with --scenario, or this console with a scenario.
          </Empty>
        )}
        <Graph graph={graph} choice={choice} onChoose={setChoice} />
        {brokerNodes.length > 0 && <Cluster nodes={brokerNodes} choice={choice} onChoose={setChoice} />}
      </div>
      <FaultPanel path={path} view={view} choice={choice} onChoose={setChoice} />
      <div class="stack">
        <TimelineCharts
          points={points}
          marks={view.marks.map((mark) => ({ ...mark, toMs: mark.toMs ?? nowMs }))}
          fromMs={Math.max(0, nowMs - spanMs.most)}
          toMs={Math.max(nowMs, spanMs.least)}
        />
        <LiveEvents path={path} areEndsGuessed={counts.areEndsGuessed} />
        <Log log={view.log} />
      </div>
      <TraceDialog traceName="trace" load={(key) => call(`${path}/trace?key=${encodeURIComponent(key)}`)} />
    </div>
  );
}

export function LivePage({ system: { id, name } }: { system: SystemView }): VNode {
  const { path: shown, query } = usePlace();
  useTitle(`Live: ${name}`);
  // A link to a trace must name its system, since another may be first in the list later.
  useEffect(() => {
    if (query.has('trace') && shown[1] !== id) amendPlace({}, ['live', id]);
  });
  const path = `systems/${id}`;
  const loaded = useLoaded<LiveView | null>(path, (before) => refreshed(path, before), pollMs);
  return (
    <>
      {loaded.value && loaded.error && !(loaded.error instanceof Disconnected) && (
        <p class="banner" role="alert">
          {loaded.error.message}
        </p>
      )}
      {loaded.value?.hasBroker === false && (
        <p class="banner" role="alert">
          The broker cannot be reached. The page shows the last known state.
        </p>
      )}
      <Await loaded={loaded}>
        {(view) =>
          view ? (
            <Dashboard key={view.startMs} path={path} view={view} />
          ) : (
            <Empty title="Joining the system…" />
          )
        }
      </Await>
    </>
  );
}
