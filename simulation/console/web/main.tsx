import { type ComponentChildren, render, type VNode } from 'preact';
import type { Exploration } from '../../explore/exploration.js';
import type { Sweep } from '../../predict/pepa/solution.js';
import type { ReportFile, SystemView } from '../../render/views.js';
import { addressOf, call, Disconnected, useGet, useLoaded } from './api.js';
import { EditorPage } from './editor-page.js';
import { ExplorationPage } from './exploration-page.js';
import { SweepPage } from './sweep-page.js';
import { LivePage } from './live-page.js';
import { packedRun } from './packed-run.js';
import { Await, Empty } from './parts.js';
import { usePlace, useTitle } from './place.js';
import { ReportPage } from './report-page.js';
import { RunsPage } from './runs-page.js';

/** What `pageOf` can embed in a page that needs no server: a run's report, an exploration, or a PEPA sweep. */
type PageContents = ReportFile | { exploration: Exploration } | { sweep: Sweep; model: string };

/** The list of systems is cheap to give. If it takes longer than this, the console counts as frozen. */
const frozenAfterMs = 3000;
const themeKey = 'eventsim theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

/** Gives `localStorage` if there is one. Reading it throws when a CI server shows the report in a sandboxed frame. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

function setTheme(theme = storage()?.getItem(themeKey) ?? (prefersDark.matches ? 'dark' : 'light')): void {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event('theme'));
}

function toggleTheme(): void {
  const theme = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
  storage()?.setItem(themeKey, theme);
  setTheme(theme);
}

function Frame({ bar, children }: { bar?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <>
      <header class="bar">
        <strong class="brand">
          Event<span>Sim</span>
        </strong>
        {bar}
        <button class="theme" aria-label="Switch between light and dark" onClick={toggleTheme}>
          ◐
        </button>
      </header>
      <main>{children}</main>
    </>
  );
}

function NoSystem({ isAskedFor }: { isAskedFor: boolean }): VNode {
  useTitle('Live');
  const ended = useGet<{ canSave: boolean }>('ended');
  return (
    <Empty title={isAskedFor ? 'That system is not running just now' : 'No system is running just now'}>
      A system appears under <a href="#live">Live</a> once it has started, or once its adapters report to the
      broker of <code>--broker</code>. What has ended is under <a href="#runs">Runs</a>.{' '}
      {ended.value?.canSave && (
        <a href={addressOf('ended/scenario')} download>
          Save the faults that you injected as a scenario
        </a>
      )}
    </Empty>
  );
}

function Console(): VNode {
  const [page = '', ...ids] = usePlace().path;
  const systems = useLoaded('', () => call<SystemView[]>('systems', { timeoutMs: frozenAfterMs }), 1000);
  const system = systems.value?.find(({ id }) => id === (ids[0] ?? id));
  const pages = { live: 'Live', runs: 'Runs', metamodels: 'Metamodels' };
  const current = Object.hasOwn(pages, page) ? page : 'live';
  const bar = (
    <>
      <nav>
        {Object.entries(pages).map(([name, label]) => (
          <a href={`#${name}`} aria-current={name === current ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {current === 'live' && system && (
        <select
          aria-label="System"
          value={system.id}
          onChange={(event) => (location.hash = `live/${event.currentTarget.value}`)}
        >
          {systems.value?.map(({ id, name, version, title }) => (
            <option value={id}>{`${name}, version ${version}${title ? `: ${title}` : ''}`}</option>
          ))}
        </select>
      )}
    </>
  );
  return (
    <Frame bar={bar}>
      {systems.error instanceof Disconnected && (
        <p class="banner disconnected" role="alert">
          Disconnected. The page keeps trying, and shows the last known state.
        </p>
      )}
      {current === 'runs' && <RunsPage ids={ids} />}
      {current === 'metamodels' && <EditorPage ids={ids} />}
      {current === 'live' && (
        <Await loaded={systems}>
          {() => (system ? <LivePage system={system} /> : <NoSystem isAskedFor={ids.length > 0} />)}
        </Await>
      )}
    </Frame>
  );
}

function pageFor(contents: PageContents): [title: string, page: VNode] {
  if ('sweep' in contents) return [contents.model, <SweepPage {...contents} />];
  const { verdict, name } = 'run' in contents ? contents.run.report : contents.exploration;
  return [
    `${verdict.toUpperCase()}: ${name}`,
    'run' in contents ? (
      <ReportPage {...contents} source={packedRun(contents.omissions)} />
    ) : (
      <ExplorationPage {...contents} />
    ),
  ];
}

function FilePage({ title, page }: { title: string; page: VNode }): VNode {
  useTitle(title);
  return <Frame>{page}</Frame>;
}

const contents = JSON.parse(document.getElementById('run')?.textContent ?? 'null') as PageContents | null;
const [title = '', page] = contents ? pageFor(contents) : [];
setTheme();
prefersDark.addEventListener('change', () => setTheme());
render(
  page ? <FilePage title={title} page={page} /> : <Console />,
  document.body.appendChild(document.createElement('div')),
);
