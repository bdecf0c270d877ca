import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { exploredKinds } from '#dist/simulation/scenario/explored-kinds.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { startOwnBroker } from '#dist/simulation/testbed/broker/provide.js';
import { sharedSupervisor } from '../support/broker.js';
import { eventsim, eventually, orders, scenarioFolder, startEventsim, worker } from '../support/cli.js';
import { freePort } from '../support/processes.js';

/** Each secret is "canary" and its place, in plain letters, so that no pattern could tell it from a word. */
const canariesIn = (text) => [...new Set(text.match(/canary[a-z]*/g))];

function leaksIn(folder) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .flatMap((name) =>
      canariesIn(readFileSync(join(folder, name), 'latin1')).map((word) => `${word} in ${name}`),
    );
}

const actions = `export default [
  { name: 'throwing', options: { token: { type: 'text' } }, start({ token }) { throw new Error('no luck with ' + token); } },
  { name: 'running', start: (_, { exec }) => exec('echo canarycustom; exit 1') },
];`;

describe('secrets in a scenario', () => {
  let node;
  before(async () => {
    const { signal } = new AbortController();
    node = await startOwnBroker({
      settings: loadSettings(),
      supervisor: sharedSupervisor(),
      signal,
      say() {},
    });
  });
  after(() => node.stop());

  async function brokerWithPassword(password) {
    const url = new URL(await node.freshVhost('shop'));
    await node.request('PUT', 'users/shop', { password, tags: '' });
    await node.request('PUT', 'permissions/shop/shop', { configure: '.*', write: '.*', read: '.*' });
    return Object.assign(url, { username: 'shop', password: encodeURIComponent(password) }).href;
  }

  it('are in no byte of the recording, the report or the JUnit file', async () => {
    const cwd = scenarioFolder(
      {
        system: { env: { DSN: 'host=db pw=canaryenv', DATABASE: 'postgres://app:canaryurl@db/shop' } },
        setup: 'echo canarysetup; echo "$AMQP_URL $DATABASE" > "$EVENTSIM_SCRATCH/settings"',
        actions: 'actions.mjs',
        components: {
          sink: worker({ from: 'in' }),
          talker: {
            adapter: 'node',
            command: `echo started; env; node -p 'decodeURIComponent(new URL(process.env.AMQP_URL).password)'; echo --key=canaryargument7; touch up; sleep 600`,
            ready: { command: 'echo canaryready; test -e up' },
            signal: 'echo canarysignal; false',
          },
        },
        workload: orders(3),
        lifecycle: {
          key: 'body.id',
          endsAt: ['sink'],
          effects: 'echo canaryeffects >&2; exit 1',
          accepted: 'echo canaryaccepted; echo canaryaccepted >&2',
        },
        faults: [
          { exec: { command: 'echo canaryexec', undo: 'echo canaryundo; exit 1' } },
          { exec: { command: 'touch broken; sh -xc ": canaryfailing"; exit 4', name: 'break the store' } },
          { throwing: { token: 'canaryoption' } },
          'running',
        ],
        health: [
          { command: 'echo canaryhealth; [ ! -e broken ]', within: '100ms' },
          { command: ': canaryhealthy', name: 'the store' },
        ],
      },
      { 'actions.mjs': actions },
    );
    const broker = await brokerWithPassword('canarybroker/@');
    const { code, stdout, stderr } = await eventsim(
      ['run', 'scenario.yaml', '--json', '--broker', broker, '--out', 'ci/run', '--junit', 'ci/junit.xml'],
      { cwd, env: { DEPLOY_TOKEN: 'canaryinherited' } },
    );
    expect(code, stderr).to.equal(1);
    expect([leaksIn(join(cwd, 'ci')), canariesIn(stdout)]).to.deep.equal([[], []]);
    expect(canariesIn(stderr)).not.to.include('canarybroker');

    const { health, faults } = JSON.parse(stdout);
    expect(health.map(({ check, result }) => [check, result])).to.deep.equal([
      ['health check 1 (command)', 'fail'],
      ['the store', 'pass'],
    ]);
    expect(faults.slice(0, 2).map(({ label }) => label)).to.deep.equal(['#1', 'break the store']);
    expect(stderr, 'the terminal shows why a command failed').to.include('canaryfailing');
    expect(readFileSync(join(cwd, 'ci/run/logs/talker-1.log'), 'utf8'))
      .to.match(/^started\n/)
      .and.include('DSN=${DSN}\n')
      .and.include('DEPLOY_TOKEN=***\n');
    expect(readFileSync(join(cwd, 'ci/run/scratch/settings'), 'utf8')).to.include('app:*********@db/shop');
  });

  it("are not in an exploration's folder, whose finding still fails when it is run", async () => {
    const sink = worker({ from: 'in' });
    const cwd = scenarioFolder({
      system: { env: { DSN: 'canaryenv' } },
      setup: ': canarysetup',
      components: { sink: { ...sink, command: `KEY=canaryargument exec ${sink.command}` } },
      workload: orders(1),
      lifecycle: { key: 'body.id', endsAt: ['sink'] },
      faults: [{ exec: { command: ': canaryexec' } }],
      expect: '!faults.exists(f, f.fired > 0)',
      explore: { skip: exploredKinds.filter((kind) => kind !== 'kill') },
    });
    const flags = ['--json', '--broker', await brokerWithPassword('canarybroker'), '--allow-destructive'];
    const { child, output, done } = startEventsim(
      ['explore', 'scenario.yaml', '--out', 'ci', '--repeats', '0', ...flags],
      { cwd },
    );
    await eventually(() => output.stderr.includes('These checks fail'), 120_000);
    child.kill('SIGINT');
    await done;
    expect([leaksIn(join(cwd, 'ci')), canariesIn(output.stdout + output.stderr)]).to.deep.equal([[], []]);
    const again = await eventsim(['run', 'ci/finding-1.yaml', ...flags], { cwd });
    expect(again.code, again.stderr).to.equal(1);
    expect(JSON.parse(again.stdout).faults.map(({ kind }) => kind)).to.deep.equal(['kill']);
  });

  it('are not in the addresses of an HTTP workload and of a health check', async () => {
    const address = `http://127.0.0.1:${await freePort()}`;
    const server = `node -e "http.createServer((_, answer) => answer.end()).listen(${new URL(address).port})"`;
    const cwd = scenarioFolder({
      components: {
        api: { command: server, ready: { http: `${address}/canaryready` } },
        sink: worker({ from: 'in' }),
      },
      workload: orders(3, { to: { http: `${address}/canarypath?token=canaryquery` } }),
      lifecycle: { key: 'body.id', endsAt: ['sink'] },
      health: { http: `${address}/ready?token=canaryhealth` },
    });
    const broker = await brokerWithPassword('canarybroker');
    const { stdout, stderr } = await eventsim(
      ['run', 'scenario.yaml', '--json', '--broker', broker, '--out', 'ci/run', '--junit', 'ci/junit.xml'],
      { cwd },
    );
    expect([leaksIn(join(cwd, 'ci')), canariesIn(stdout + stderr)]).to.deep.equal([[], []]);
    expect(JSON.parse(stdout).health).to.deep.equal([{ check: 'health check 1 (http)', result: 'pass' }]);
  });
});
