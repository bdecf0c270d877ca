import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { LiveView, LogEntry, TraceView } from '../../render/views.js';
import { addressOf, call, Disconnected, useLoaded } from './api.js';
import { FaultForm } from './fault-form.js';
import { clock, formatCount, place, short, time } from './format.js';
import { type Choice, Graph } from './graph.js';
import { Await, Badge, Card, Empty, ProblemBanner, DataTable, Tiles } from './parts.js';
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

function Faults({ path, view: { faults, canSave } }: { path: string; view: LiveView }): VNode {
  const [problem, setProblem] = useState('');
  const stop = (id = ''): void =>
    void call(`${path}/faults${id}`, 'DELETE').catch((error: Error) => setProblem(error.message));
  const heal = (
    <button onClick={() => stop()} disabled={faults.every(({ state }) => state === 'over')}>
      Heal everything
    </button>
  );
  return (
    <Card title="Faults" name="faults" tools={heal}>
      {faults.length === 0 && <Empty>None yet. Click a component or a channel.</Empty>}
      <ul class="scroll">
        {faults.map(({ id, label, state, fired, problems }) => (
          <li key={id} class={state}>
            <div>
              <strong>{label}</strong>
              <span>{`${state}, fired ${formatCount(fired)}`}</span>
              {problems.map((each) => (
                <ProblemBanner>{each}</ProblemBanner>
              ))}
            </div>
            {state !== 'over' && (
              <button aria-label={`Stop ${label}`} onClick={() => stop(`/${id}`)}>
                Stop
              </button>
            )}
          </li>
        ))}
      </ul>
      {problem && <ProblemBanner>{problem}</ProblemBanner>}
      {canSave && (
        <a class="button" href={addressOf(`${path}/scenario`)} download>
          Save as a scenario
        </a>
      )}
    </Card>
  );
}

function Dashboard({ path, view }: { path: string; view: LiveView }): VNode {
  const { counts, graph, points, nowMs } = view;
  const [choice, setChoice] = useState<Choice>();
  const [traced, setTraced] = useState<string>();
  const recent = points.slice(-3);
  const node = graph.nodes.find(({ name }) => name === choice);
  const title =
    choice === undefined
      ? 'Inject a fault'
      : typeof choice === 'string'
        ? choice
        : `${choice.from} → ${choice.to}`;
  return (
    <div class="live">
      <div class="stack">
        <Tiles
          tiles={[
            ['Succeeded', formatCount(counts.succeeded)],
            ['Under way', formatCount(counts.open)],
            ['Lost', formatCount(counts.lost), counts.lost > 0 && 'bad'],
            ['Unknown', formatCount(counts.unknown), counts.unknown > 0 && 'warn'],
            [
              'Throughput',
              `${short(Math.round((10 * recent.reduce((sum, { succeeded }) => sum + succeeded, 0)) / (recent.length || 1)) / 10)}/s`,
            ],
            ['Latency p99', time(points.at(-1)?.p99)],
          ]}
        />
        {counts.areEndsGuessed && (
          <Empty title="Nobody has said where events end">
            So none counts as succeeded. Start a Tool with --scenario, or this console with a scenario.
          </Empty>
        )}
        <Graph graph={graph} choice={choice} onChoose={setChoice} />
        <TimelineCharts
          points={points}
          marks={view.marks}
          fromMs={Math.max(0, nowMs - spanMs.most)}
          toMs={Math.max(nowMs, spanMs.least)}
        />
        <div class="pair">
          <Card title="Lost lifecycles" name="list">
            {view.lost.length === 0 ? (
              <Empty>No lifecycle is overdue.</Empty>
            ) : (
              <DataTable
                head={['At', 'Key', 'Where', 'Cause']}
                numeric={[0]}
                rows={view.lost.map((each) => [
                  clock(each.atMs),
                  <button class="link" onClick={() => setTraced(each.key)}>
                    {each.key}
                  </button>,
                  place(each),
                  each.isSure ? each.cause : `unknown: ${each.cause}`,
                ])}
              />
            )}
          </Card>
          <Log log={view.log} />
        </div>
      </div>
      <aside class="stack">
        <Card
          title={title}
          name="inject"
          tools={
            choice !== undefined && (
              <button aria-label="Choose nothing" onClick={() => setChoice(undefined)}>
                ×
              </button>
            )
          }
        >
          {node && (
            <ul class="instances">
              {node.instances.map(({ name, state }) => (
                <li>
                  <Badge tone={state} /> {name}
                </li>
              ))}
              {node.violations.map((each) => (
                <li>
                  <Badge tone="violation">violated</Badge> {each}
                </li>
              ))}
            </ul>
          )}
          <FaultForm
            path={path}
            choice={choice}
            components={graph.nodes.flatMap(({ name, isDependency }) => (isDependency ? [] : name))}
          />
        </Card>
        <Faults path={path} view={view} />
      </aside>
      {traced !== undefined && (
        <TraceDialog
          lifecycle={traced}
          load={(key) => call<TraceView>(`${path}/trace?key=${encodeURIComponent(key)}`)}
          onClose={() => setTraced(undefined)}
        />
      )}
    </div>
  );
}

export function LivePage({ id }: { id: string }): VNode {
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
