import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { runScenario } from 'eventsim';
import { freshBroker } from '../support/broker.js';
import { eventsim, eventually, orders, scenarioFolder, startEventsim, worker } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { freePort } from '../support/processes.js';

const scenario = {
  // A run waits here for as long as the file `hold` exists.
  setup:
    'ls "$EVENTSIM_SCRATCH" > found; echo $$ > "$EVENTSIM_SCRATCH/shipped.txt"; touch began; while [ -e hold ]; do sleep 0.05; done',
  components: { sink: worker({ from: 'in' }) },
  workload: orders(3),
  lifecycle: { key: 'body.id', endsAt: ['sink'] },
};

const namesIn = (folder) => readdirSync(folder, { recursive: true });
const textOf = (...path) => readFileSync(join(...path), 'utf8');
const previousIn = (out) => readdirSync(out).filter((name) => name.startsWith('previous-'));
const start = async (cwd, file = 'scenario.yaml', broker) =>
  startEventsim(['run', file, '--out', 'out', '--broker', broker ?? (await freshBroker())], { cwd });
const run = async (...args) => (await start(...args)).done;

async function startHeld(cwd) {
  writeFileSync(join(cwd, 'hold'), '');
  const started = await start(cwd);
  await eventually(() => existsSync(join(cwd, 'began')));
  return started;
}

describe('the folder of --out', () => {
  let passed;
  before(async () => {
    const cwd = scenarioFolder(scenario);
    expect((await run(cwd)).code).to.equal(0);
    passed = join(cwd, 'out');
  });

  /** A new working folder, whose `out` has a copy of a recording. */
  function afterRun(recording = passed, files = {}) {
    const cwd = scenarioFolder(scenario, files);
    cpSync(recording, join(cwd, 'out'), { recursive: true });
    return [cwd, join(cwd, 'out')];
  }

  async function expectNoOldPass(cwd) {
    const out = join(cwd, 'out');
    expect(readdirSync(out)).not.to.include('report.json').and.not.include('report.html');
    const { code, stderr } = await eventsim(['report', 'out'], { cwd });
    expect([code, stderr]).to.satisfy(() => code === 2 && stderr.includes('a run that finished'));
    const kept = previousIn(out).filter((name) => existsSync(join(out, name, 'report.json')));
    expect(kept).to.have.length(1);
    for (const name of ['observations.avro', 'report.json', 'scratch/shipped.txt'])
      expect(textOf(out, kept[0], name)).to.equal(textOf(passed, name));
  }

  it("has its recording replaced, and keeps a user's files where they are", async () => {
    const [cwd, out] = afterRun();
    const mine = ['notes.txt', 'logs/mine.log', 'scratch/mine.txt'];
    for (const name of mine) writeFileSync(join(out, name), 'mine');
    expect((await run(cwd)).code).to.equal(0);
    expect(namesIn(out)).to.have.members([...namesIn(passed), ...mine]);
    expect(mine.map((name) => textOf(out, name))).to.deep.equal(['mine', 'mine', 'mine']);
    expect(textOf(cwd, 'found'), 'what the run found in its scratch folder').to.equal('');
    expect(textOf(out, 'scratch/shipped.txt')).not.to.equal(textOf(passed, 'scratch/shipped.txt'));
  });

  it('has a recording of release 1 replaced, and keeps what may not be part of it', async () => {
    const [cwd, out] = afterRun(fixture('release-1/recording'));
    mkdirSync(join(out, 'logs'));
    for (const name of ['billing-1.log', 'mine-1.log']) writeFileSync(join(out, 'logs', name), 'old');
    expect((await run(cwd)).code).to.equal(0);
    expect(JSON.parse(textOf(out, 'report.json')).lifecycles.emitted).to.equal(3);
    expect(readdirSync(join(out, 'logs')))
      .to.include('mine-1.log')
      .and.not.include('billing-1.log');
    const kept = readdirSync(out).find((name) => name.startsWith('kept-'));
    expect(textOf(out, kept, 'scratch/shipped.txt')).to.equal(
      textOf(fixture('release-1/recording/scratch/shipped.txt')),
    );
  });

  it('has a recording replaced that was copied without its hidden files', async () => {
    const [cwd, out] = afterRun();
    rmSync(join(out, '.eventsim-recording.json'));
    const { code, stderr } = await run(cwd);
    expect(code, stderr).to.equal(0);
    expect(previousIn(out)).to.deep.equal([]);
  });

  it('is refused, and left alone, if its files only have the names of a recording', async () => {
    const cwd = scenarioFolder(scenario);
    mkdirSync(join(cwd, 'out/logs'), { recursive: true });
    for (const name of ['observations.avro', 'report.json', 'logs/setup.log'])
      writeFileSync(join(cwd, 'out', name), 'mine');
    const before = namesIn(join(cwd, 'out'));
    const { code, stderr } = await run(cwd);
    expect(code).to.equal(2);
    expect(namesIn(join(cwd, 'out'))).to.have.members(before);
    expect(stderr).to.include('that is not from an earlier run');
  });

  it('is refused if a report in it was edited', async () => {
    const [cwd, out] = afterRun();
    appendFileSync(join(out, 'report.html'), 'my remarks');
    expect((await run(cwd)).code).to.equal(2);
    expect(textOf(out, 'report.html')).to.match(/my remarks$/);
  });

  it('shows no old pass after runs that could not start, and keeps the old recording until one does', async () => {
    const crash = { ...scenario, components: { sink: { command: 'exit 1' } } };
    const files = { 'bad.yaml': 'system: 7', 'crash.yaml': textOf(scenarioFolder(crash), 'scenario.yaml') };
    const [cwd, out] = afterRun(passed, files);
    for (const args of [['bad.yaml'], ['crash.yaml'], [undefined, `amqp://127.0.0.1:${await freePort()}`]]) {
      expect((await run(cwd, ...args)).code).to.equal(2);
      await expectNoOldPass(cwd);
    }
    expect((await run(cwd)).code).to.equal(0);
    expect(namesIn(out)).to.have.members(namesIn(passed));
  });

  it('shows no old pass after a mistyped flag', async () => {
    const [cwd] = afterRun();
    expect((await eventsim(['run', 'scenario.yaml', '--seed', 'x', '--out', 'out'], { cwd })).code).to.equal(
      2,
    );
    await expectNoOldPass(cwd);
  });

  it('shows no old pass after runScenario has rejected', async () => {
    const [cwd, out] = afterRun();
    const error = await runScenario(join(cwd, 'missing.yaml'), { out }).catch((thrown) => thrown);
    expect(error.message).to.include('no such file');
    await expectNoOldPass(cwd);
  });

  it('shows no old pass in any folder of a demo or of experiments that could not start', async () => {
    for (const [args, name] of [
      [['demo'], 'hardened'],
      [['experiments', '--only', 'no-fault'], 'no-fault-3'],
    ]) {
      const cwd = folderWith();
      cpSync(passed, join(cwd, name), { recursive: true });
      const broker = `amqp://127.0.0.1:${await freePort()}`;
      expect((await eventsim([...args, '--out', cwd, '--broker', broker])).code).to.equal(2);
      expect(readdirSync(join(cwd, name))).not.to.include('report.json');
      expect(previousIn(join(cwd, name))).to.have.length(1);
    }
  });

  it('is refused to a second run, and is free again once the first has been killed', async () => {
    const [cwd, out] = afterRun();
    const first = await startHeld(cwd);
    const before = namesIn(out);
    const { code, stderr } = await run(cwd);
    expect(code).to.equal(2);
    expect(namesIn(out)).to.have.members(before);
    expect(stderr).to.include('another run is using it');

    first.child.kill('SIGKILL');
    await first.done;
    await expectNoOldPass(cwd);
    const next = scenarioFolder(scenario);
    expect((await run(cwd, join(next, 'scenario.yaml'))).code).to.equal(0);
    expect(namesIn(out)).to.have.members(namesIn(passed));
  });

  it("has an exploration replaced, and keeps a user's files", async () => {
    const cwd = scenarioFolder({ ...scenario, expect: 'lifecycles.emitted == 0' });
    const out = join(cwd, 'out');
    const explore = async (file) =>
      (
        await eventsim(
          ['explore', file, '--out', out, '--broker', await freshBroker(), '--allow-destructive'],
          { cwd },
        )
      ).code;
    expect(await explore('scenario.yaml')).to.equal(1);
    const first = namesIn(out);
    const mine = ['finding-1.yaml', 'trial-1/notes.txt'];
    for (const name of mine) writeFileSync(join(out, name), 'mine');
    expect(await explore('missing.yaml')).to.equal(2);
    expect(namesIn(out)).not.to.include('exploration.json').and.not.include('trial-1/report.json');
    expect(await explore('scenario.yaml')).to.equal(1);
    expect(namesIn(out)).to.have.members([...first, ...mine]);
  });
});
