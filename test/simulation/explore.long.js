import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { withSession } from '#dist/cli/with-session.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { explore } from '#dist/simulation/explore/explore.js';
import { explorationText } from '#dist/simulation/explore/text.js';
import { exploredKinds } from '#dist/simulation/scenario/explored-kinds.js';
import { withOutFolder } from '#dist/simulation/recording/out/out-folder.js';
import { silentProgress } from '#dist/simulation/render/progress.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { freshBroker } from '../support/broker.js';
import { launchBrowser, pageAt } from '../support/browser.js';
import { bugFile, withPython } from '../support/bugs.js';
import { eventsim, orders, scenarioFolder, worker } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { pathWithPython } from '../support/python.js';

/** No test may depend on how many trials fit into its budget, so the budget is one that is never spent. */
const ampleBudgetMs = 3_600_000;

const relay = (settings) => ({
  command: `node "${fixture('relay.js')}"`,
  adapter: 'node',
  env: { ACTOR: JSON.stringify(settings) },
});

const tenEventsTo = (sink) => ({
  components: { sink },
  workload: orders(10, { rate: '100000/s' }),
  lifecycle: { endsAt: ['sink'] },
});

/** Explores in this process, and stops after so many trials, which the command line cannot ask for. */
async function exploredFor(maxTrials, scenarioPath) {
  const brokerUrl = await freshBroker();
  const scenario = await loadScenario(scenarioPath);
  const progress = silentProgress;
  const settings = loadSettings({ brokerUrl, allowDestructive: true });
  const options = {
    scenarioPath,
    maxTrials,
    budgetMs: ampleBudgetMs,
    repeats: 1,
    jobs: 1,
    also: [],
    brokerUrl,
    allowDestructive: true,
    progress,
  };
  return withOutFolder(join(folderWith(), 'out'), 'exploration', (out) =>
    withSession({ settings, progress, signal: new AbortController().signal }, (session) =>
      explore(scenario, session, { ...options, out }),
    ),
  );
}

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
  const path = process.env.PATH;
  afterEach(() => (process.env.PATH = path));

  it('finds an early ack, shrinks it to a scenario that fails by itself, and draws the matrix', async () => {
    process.env.PATH = pathWithPython();
    const skip = exploredKinds.filter((kind) => !['kill', 'duplicate'].includes(kind));
    const files = { 'scenario.yaml': stringify({ extends: bugFile('early-ack'), explore: { skip } }) };
    // Three runs without faults, all faults together, up to three kills by themselves, two to shrink, and the repeat.
    const { folder } = await exploredFor(10, join(folderWith(files), 'scenario.yaml'));
    const exploration = JSON.parse(readFileSync(join(folder, 'exploration.json'), 'utf8'));
    const { verdict, trials, findings } = exploration;
    expect([verdict, trials, findings.length]).to.deep.equal(['fail', 10, 1]);
    expect(explorationText(exploration, false, 'eventsim'))
      .to.include('1. Events are lost in billing')
      .and.include('kill after ack at billing: 1 fault, 1 event; failed again in 1 of 1 runs')
      .and.include('Likeliest cause: event loss. Source: the machines and the network, or the code.');
    for (const [printed, fields] of [
      [
        exploration,
        'format verdict untried name matrix pairs outputs untouched trials elapsedMs baseline notes',
      ],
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
      expect(await matrix.within('Events are lost in billing').textContent()).to.include(
        'Likeliest cause: event loss. Source: the machines and the network, or the code. Class: a temporary software fault',
      );
      const plot = await pageAt(browser, pathToFileURL(join(cwd, 'plot.html')).href);
      await plot.within('Throughput').getByText('stop').waitFor();
      expect([matrix.errors, plot.errors]).to.deep.equal([[], []]);
    } finally {
      await browser.close();
    }
  });

  it('starts nothing on a named broker without consent to purge', async () => {
    const cwd = scenarioFolder(tenEventsTo(relay({ from: 'in' })));
    const { code, stderr } = await eventsim(['explore', 'scenario.yaml', '--broker', await freshBroker()], {
      cwd,
    });
    expect([code, readdirSync(cwd)]).to.deep.equal([2, ['scenario.yaml']]);
    expect(stderr).to.include('give --allow-destructive');
  });

  it('finds nothing in a sound system, and says what it could not try', async () => {
    const scenario = {
      ...tenEventsTo({ ...relay({ from: 'in' }), acks: 'late' }),
      constraints: { sink: ['instances >= 1', 'sent == 0'] },
    };
    const { code, stdout } = await explored(scenario, '--budget', `${ampleBudgetMs}ms`);
    expect(code, stdout).to.equal(0);
    expect(stdout)
      .to.match(/kill after deliver +survived/)
      .and.match(/lose ack +not tried/)
      .and.include('needs adapter: proxy')
      .and.include('kill after ack, kill before ack not tried: needs lifecycle.effects')
      .and.include('started again 200ms after each death: sink');
  });

  it('is inconclusive when its budget is spent before every single fault is tried', async () => {
    const cwd = scenarioFolder(tenEventsTo({ ...relay({ from: 'in' }), acks: 'late' }));
    // After the three runs without faults there is room for the faults that share a trial, and for no other.
    const exploration = await exploredFor(4, join(cwd, 'scenario.yaml'));
    expect(exploration).to.include({ verdict: 'inconclusive', trials: 4, untried: 1 });
    expect(exploration.pairs.tried).to.equal(0);
    expect(explorationText(exploration, false, 'eventsim'))
      .to.match(/^INCONCLUSIVE: 1 OF THE SINGLE FAULTS NOT TRIED/)
      .and.include('second instance not tried: the budget was spent');
  });

  it('runs trials side by side, writes JUnit, and names the queue and the binding that no message took', async () => {
    const skip = exploredKinds.filter((kind) => !['duplicate', 'delay', 'loseAck', 'purge'].includes(kind));
    const cwd = scenarioFolder(
      {
        system: { definitions: 'definitions.json' },
        components: { sink: worker({ from: 'in' }, { adapter: 'proxy', acks: 'late' }) },
        workload: orders(20, { rate: '20/s', to: { exchange: 'amq.topic', routingKey: 'order.paid' } }),
        lifecycle: { key: 'body.id', endsAt: ['sink'] },
        explore: { skip },
      },
      {
        'definitions.json': JSON.stringify({
          queues: ['in', 'refunds'].map((name) => ({ name, durable: true })),
          bindings: [
            ['in', 'order.*'],
            ['in', 'gift.*'],
            ['refunds', 'refund.#'],
          ].map(([destination, key]) => ({
            source: 'amq.topic',
            destination,
            destination_type: 'queue',
            routing_key: key,
          })),
        }),
      },
    );
    const flags = ['--jobs', '2', '--also', 'purge', '--repeats', '0', '--junit', 'explore.xml', '--json'];
    const { stdout, stderr } = await eventsim(
      ['explore', 'scenario.yaml', '--budget', `${ampleBudgetMs}ms`, ...flags],
      { cwd },
    );
    const { findings, matrix, untouched, notes } = JSON.parse(stdout);
    expect([
      stderr.match(/Starting a private/g).length,
      notes.join().includes('one at a time'),
    ]).to.deep.equal([2, false]);
    expect(findings.map(({ name }) => name)).to.deep.equal(['purge at sink']);
    expect(matrix.filter(({ result }) => result === 'survived').map(({ fault }) => fault)).to.deep.equal([
      'lose ack',
      'duplicate',
      'delay',
    ]);
    expect(untouched).to.deep.equal({
      queues: ['refunds'],
      bindings: [
        { exchange: 'amq.topic', routingKey: 'gift.*', queue: 'in' },
        { exchange: 'amq.topic', routingKey: 'refund.#', queue: 'refunds' },
      ],
    });
    expect(readFileSync(join(cwd, 'explore.xml'), 'utf8'))
      .to.include('failures="2"')
      .and.include('delay at sink');
  });

  it('stops at a run that fails without faults', async () => {
    const scenario = { ...tenEventsTo(relay({ from: 'in' })), expect: 'lifecycles.emitted == 11' };
    const { code, stdout, cwd } = await explored(scenario, '--json');
    expect([code, readdirSync(join(cwd, 'out'))]).to.deep.equal([
      1,
      ['.eventsim-exploration.json', 'exploration.html', 'exploration.json', 'trial-1'],
    ]);
    const printed = JSON.parse(stdout);
    expect(printed).to.deep.equal(JSON.parse(readFileSync(join(cwd, 'out/exploration.json'), 'utf8')));
    expect(explorationText(printed, false, 'eventsim')).to.include('It does not pass without faults');
  });

  it('cuts off a trial that outlasts the budget, and asks for more if that was the first', async () => {
    const scenario = { ...tenEventsTo(relay({ from: 'in' })), setup: 'sleep 600' };
    const { code, stderr } = await explored(scenario, '--budget', '1s');
    expect([code, stderr.includes('Give a larger --budget')]).to.deep.equal([2, true]);
  });
});
