import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { parse } from 'yaml';
import { singlesOf } from '#dist/simulation/explore/candidates.js';
import { pairsOf } from '#dist/simulation/explore/pairs.js';
import { freshBroker } from '../support/broker.js';
import { launchBrowser, pageAt } from '../support/browser.js';
import { bugFile, withPython } from '../support/bugs.js';
import { eventsim, orders, scenarioFolder } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';

const site = (name, from, habits, keys = new Set(['1'])) => ({
  name,
  keys: new Map(habits.map((habit) => [habit, keys])),
  inputs: new Map([[from, keys]]),
  isProxied: true,
});
const circumstances = {
  also: [],
  jobs: new Set(),
  unchecked: new Set(),
  delayMs: 100,
  restartAtMs: undefined,
};
const nameOf = ({ column, component }) => `${column} at ${component}`;

const relay = (habits) => ({
  command: `node "${fixture('relay.js')}"`,
  adapter: 'node',
  env: { ACTOR: JSON.stringify(habits) },
});

async function explored(scenario, ...flags) {
  const cwd = scenarioFolder(scenario);
  const result = await eventsim(
    [
      'explore',
      'scenario.yaml',
      '--out',
      'out',
      '--broker',
      await freshBroker(),
      '--allow-destructive',
      ...flags,
    ],
    { cwd },
  );
  return { ...result, cwd };
}

describe('exploring', () => {
  it('aims only at steps that were seen, and first where a habit looks risky', () => {
    const sites = [
      site('a', 'workload', ['receives', 'acks', 'publishes', 'confirms']),
      site('b', 'a', ['receives', 'autoAcks']),
    ];
    const names = singlesOf(sites, circumstances).map(nameOf);
    expect(names.filter((name) => name.endsWith('b'))).to.deep.equal([
      'kill after deliver at b',
      'duplicate at b',
      'cut after deliver at b',
      'delay at b',
    ]);
    expect(names[0]).to.equal('kill after deliver at b');
    expect(names).to.include('lose confirm at a').and.not.include('drop at a');
    expect(singlesOf(sites, { ...circumstances, also: ['drop'] }).map(nameOf)).to.include('drop at a');
  });

  it('pairs one of each kind of recovery, and only faults that can meet one event', () => {
    const recovery = (column, component, { key = '1', ...rest }) => ({
      candidate: { column, component, blows: [{ entry: { [column]: {} }, keys: new Set([key]) }] },
      restarted: [],
      redelivered: [],
      doubled: [],
      ...rest,
    });
    const { pairs, equivalent } = pairsOf([
      recovery('delay', 'a', {}),
      recovery('loseAck', 'a', { redelivered: ['a'], doubled: ['b'] }),
      recovery('loseConfirm', 'a', { redelivered: ['a'], doubled: ['b'] }),
      recovery('kill', 'b', { restarted: ['b'] }),
      recovery('kill', 'elsewhere', { key: '2' }),
    ]);
    expect(pairs.map(({ first, second }) => [first, second].map(nameOf))).to.deep.equal([
      ['loseAck at a', 'kill at b'],
      ['delay at a', 'loseAck at a'],
      ['delay at a', 'kill at b'],
    ]);
    expect(equivalent).to.equal(4);
  });

  it('finds an early ack, shrinks it to a scenario that fails by itself, and draws the matrix', async () => {
    const exploration = await withPython([
      'explore',
      bugFile('early-ack'),
      '--budget',
      '45s',
      '--repeats',
      '1',
      '--broker',
      await freshBroker(),
      '--allow-destructive',
    ]);
    const { code, findings, folder } = exploration;
    expect([code, findings.length]).to.deep.equal([1, 1]);
    for (const [printed, fields] of [
      [exploration, 'format verdict untried name matrix pairs trials elapsedMs baseline notes'],
      [findings[0], 'name cause isShrunk foundAtTrial alsoBy failedChecks lifecycles losses recording'],
    ])
      expect(printed).to.include.keys(fields.split(' '));
    const [{ scenario, faults, events, diagnosis, reproduced }] = findings;
    expect({ faults, events, reproduced }).to.deep.equal({
      faults: [{ kill: { component: 'billing', after: 'ack' } }],
      events: 1,
      reproduced: { failed: 1, runs: 1 },
    });
    expect(diagnosis[0]).to.include({ symptom: 'early ack', at: 'billing' });
    expect(parse(readFileSync(scenario, 'utf8')).faults).to.deep.equal(faults);
    const again = await withPython(['run', scenario, '--broker', await freshBroker()]);
    expect([
      again.verdict,
      again.lifecycles.lost,
      readdirSync(join(again.recording, 'scratch')),
    ]).to.deep.equal(['fail', 1, []]);

    const cwd = folderWith({ 'm.pepa': 'r = 1; P = (go, r).(stop, 1).P; P' });
    await eventsim(['pepa', 'm.pepa', '--sweep', 'r=1:5', '--plot', 'plot.html'], { cwd });
    const browser = await launchBrowser();
    try {
      const matrix = await pageAt(browser, pathToFileURL(join(folder, 'exploration.html')).href);
      expect(
        await matrix.within('Single faults').getByRole('row', { name: 'kill after ack' }).textContent(),
      ).to.match(/^kill after ackfailed/);
      const plot = await pageAt(browser, pathToFileURL(join(cwd, 'plot.html')).href);
      await plot.within('Throughput').getByText('stop').waitFor();
      expect([matrix.errors, plot.errors]).to.deep.equal([[], []]);
    } finally {
      await browser.close();
    }
  });

  it('starts nothing on a named broker without consent to purge', async () => {
    const cwd = scenarioFolder({
      components: { sink: relay({ from: 'in' }) },
      workload: orders(10),
      lifecycle: { endsAt: ['sink'] },
    });
    const { code, stderr } = await eventsim(['explore', 'scenario.yaml', '--broker', await freshBroker()], {
      cwd,
    });
    expect([code, readdirSync(cwd)]).to.deep.equal([2, ['scenario.yaml']]);
    expect(stderr).to.include('give --allow-destructive');
  });

  it('finds nothing in a sound system, and says what it could not try', async () => {
    const { code, stdout } = await explored({
      components: { sink: { ...relay({ from: 'in' }), acks: 'late' } },
      workload: orders(10, { rate: '100000/s' }),
      lifecycle: { endsAt: ['sink'] },
      constraints: { sink: ['instances >= 1', 'sent == 0'] },
    });
    expect(code, stdout).to.equal(0);
    expect(stdout)
      .to.match(/kill after deliver +survived/)
      .and.match(/lose ack +not tried/)
      .and.include('needs adapter: proxy')
      .and.include('kill after ack not tried: needs lifecycle.effects')
      .and.include('started again 200ms after each death: sink');
  });

  it('is inconclusive when its time is up before every single fault is tried', async () => {
    const scenario = {
      setup: 'echo >> starts; [ $(wc -l < starts) -le 3 ] || sleep 600',
      components: { relay: relay({ from: 'in', to: 'out' }), sink: relay({ from: 'out' }) },
      workload: orders(10, { rate: '100000/s' }),
      lifecycle: { endsAt: ['sink'] },
    };
    const { code, stdout } = await explored(scenario, '--budget', '30s');
    expect(code, stdout).to.equal(3);
    expect(stdout).to.match(/^INCONCLUSIVE: \d+ OF THE SINGLE FAULTS NOT TRIED/m);
  });

  it('stops at a run that fails without faults, and refuses a budget too short for it', async () => {
    const scenario = {
      components: { sink: relay({ from: 'in' }) },
      workload: orders(10),
      lifecycle: { endsAt: ['sink'] },
      expect: 'lifecycles.emitted == 11',
    };
    const { code, stdout, cwd } = await explored(scenario);
    expect([code, readdirSync(join(cwd, 'out'))]).to.deep.equal([
      1,
      ['.eventsim-exploration.json', 'exploration.html', 'exploration.json', 'trial-1'],
    ]);
    expect(stdout).to.include('It does not pass without faults');
    const hurried = await explored(scenario, '--budget', '200ms');
    expect([hurried.code, hurried.stderr.includes('Give a larger --budget')]).to.deep.equal([2, true]);
  });
});
