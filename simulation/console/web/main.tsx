import { type ComponentChildren, render, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Exploration } from '../../explore/exploration.js';
import type { Sweep } from '../../predict/pepa/solution.js';
import type { RunView, SystemView } from '../../render/views.js';
import { Disconnected, useGet } from './api.js';
import { EditorPage } from './editor-page.js';
import { ExplorationPage } from './exploration-page.js';
import { SweepPage } from './sweep-page.js';
import { LivePage } from './live-page.js';
import { Await, Empty } from './parts.js';
import { ReportPage } from './report-page.js';
import { RunsPage } from './runs-page.js';

/** What `pageOf` can embed in a page that needs no server: a run's report, an exploration, or a PEPA sweep. */
type PageContents = RunView | { exploration: Exploration } | { sweep: Sweep; model: string };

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

function Console(): VNode {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  const [page = '', ...ids] = hash.slice(1).split('/');
  const systems = useGet<SystemView[]>('systems', 1000);
  const system = systems.value?.find(({ id }) => id === ids[0]) ?? systems.value?.[0];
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
  const nothing = (
    <Empty title="No system is running just now">
      One appears here once it has started, or once its adapters report to the broker of <code>--broker</code>
      . What has ended is under <a href="#runs">Runs</a>.
    </Empty>
  );
  return (
    <Frame bar={bar}>
      {systems.error instanceof Disconnected && (
        <p class="banner" role="alert">
          Disconnected. The page keeps trying, and shows the last known state.
        </p>
      )}
      {current === 'runs' && <RunsPage ids={ids} />}
      {current === 'metamodels' && <EditorPage />}
      {current === 'live' && (
        <Await loaded={systems}>{() => (system ? <LivePage id={system.id} /> : nothing)}</Await>
      )}
    </Frame>
  );
}

function pageFor(contents: PageContents): [title: string, page: VNode] {
  if ('sweep' in contents) return [contents.model, <SweepPage {...contents} />];
  const { verdict, name } = 'report' in contents ? contents.report : contents.exploration;
  return [
    `${verdict.toUpperCase()}: ${name}`,
    'report' in contents ? <ReportPage run={contents} /> : <ExplorationPage {...contents} />,
  ];
}

const contents = JSON.parse(document.getElementById('run')?.textContent ?? 'null') as PageContents | null;
const [title = document.title, page] = contents ? pageFor(contents) : [];
document.title = title;
setTheme();
prefersDark.addEventListener('change', () => setTheme());
render(page ? <Frame>{page}</Frame> : <Console />, document.body.appendChild(document.createElement('div')));
