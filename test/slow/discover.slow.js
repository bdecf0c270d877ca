import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startEventsim } from '../support/cli.js';
import { importShopImages, shopFolder } from '../support/compose-shop.js';
import {
  acceptGuesses,
  applications,
  discover,
  ordersProject,
  projectOf,
  runWith,
  shop,
  startStore,
} from '../support/discover.js';
import { startEngine } from '../support/engine.js';
import { blocks, pages, steadyLines } from '../support/manual.js';
import { startShell } from '../support/project.js';
import { pathWithPython } from '../support/python.js';

describe('discovering', function () {
  this.timeout(1_200_000);
  let store, env;
  before(async () => ([store, env] = [await startStore(), { PATH: pathWithPython() }]));
  after(() => store.stop());

  const learn = (programs, drive) => discover(projectOf(programs, store), ['--drive', shop(drive)]);
  const stored = (table) => ({ dependency: 'store', table });

  async function explore(cwd, { start = startEventsim, variables, budget = '3m' } = {}) {
    const args = ['explore', 'learnt.yaml', '--json', '--repeats', '1', '--budget', budget];
    const { code, stdout, stderr } = await start(args, { cwd, env: variables ?? env, timeout: 1_000_000 })
      .done;
    expect(stdout, stderr).not.to.equal('');
    const { findings, matrix, untried, elapsedMs } = JSON.parse(stdout);
    const undecided = matrix.filter(({ result }) => result === 'undecided');
    const causes = findings.map(({ cause, name }) => `${cause} (${name})`);
    console.log(`      ${JSON.stringify({ causes, undecided, untried, elapsedMs })}`);
    return { code, causes, undecided };
  }

  for (const [name, make] of Object.entries(applications)) {
    async function discoverAndExplore(isFixed) {
      const [folder, drive] = make(store, isFixed);
      const { code, stdout, stderr } = await discover(folder, ['--drive', drive], { env });
      expect(code, stdout + stderr).to.equal(name.includes('filter') ? 3 : 0);
      acceptGuesses(folder);
      // A Celery worker takes seconds to start again, so the default budget is too short to try every fault on it.
      return explore(folder, name.includes('Celery') ? { budget: '7m' } : {});
    }

    it(`leads explore to the bug in ${name}`, async () => {
      const { code, causes } = await discoverAndExplore(false);
      expect([code, causes.some((cause) => /Events are lost/.test(cause))]).to.deep.equal([1, true]);
    });

    it(`lets explore pass the twin of ${name}`, async () => {
      expect(await discoverAndExplore(true)).to.deep.equal({ code: 0, causes: [], undecided: [] });
    });
  }

  it("finds the dual write with the README's two commands", async () => {
    const [cwd, [learning, exploring]] = [ordersProject(), blocks.get('README.md sh 1').split('\n')];
    expect((await startShell(learning, cwd).done).code).to.equal(0);
    const { code, stdout } = await startShell(exploring, cwd).done;
    expect(code).to.equal(1);
    expect(steadyLines(stdout)).to.include.members(
      steadyLines(/^```text\n([^]*?)^```/m.exec(pages.get('README.md'))[1]),
    );
  });

  it('lets explore pass the orders service with its outbox', async () => {
    const cwd = ordersProject();
    const procfile = join(cwd, 'Procfile');
    writeFileSync(procfile, readFileSync(procfile, 'utf8').replace('api-dual-write.js', 'api.js'));
    expect((await discover(cwd, ['--drive', 'sh seed.sh'])).code).to.equal(0);
    expect(await explore(cwd)).to.deep.equal({ code: 0, causes: [], undecided: [] });
  });

  describe('under compose', () => {
    let engine;
    before(async () => importShopImages((engine = await startEngine())));
    after(() => engine.stop());

    async function discoverAndExplore(variables) {
      const cwd = shopFolder();
      const drive = `for n in $(seq 30); do curl -fsS localhost:8080/orders -d '{"orderId":"A-'$n'"}'; done`;
      const args = ['discover', '--from', 'compose.yaml', '--drive', drive, '--out', 'learnt.yaml'];
      const { code, stdout, stderr } = await engine.eventsim(args, { cwd, env: variables });
      expect(code, stdout + stderr).to.equal(0);
      expect(readFileSync(join(cwd, 'learnt.yaml'), 'utf8')).not.to.include('-secret');
      // With containers to start, the default budget leaves the last fault or two untried.
      return explore(cwd, {
        start: engine.startEventsim,
        variables,
        budget: variables.SHOP_ACK === 'late' ? '5m' : '3m',
      });
    }

    it('leads explore to the early ack', async () => {
      const { code, causes } = await discoverAndExplore({ SHOP_ACK: 'early' });
      expect([code, causes.some((cause) => /Events are lost in worker/.test(cause))]).to.deep.equal([
        1,
        true,
      ]);
    });

    it('lets explore pass the twin', async () => {
      expect(await discoverAndExplore({ SHOP_ACK: 'late' })).to.deep.equal({
        code: 0,
        causes: [],
        undecided: [],
      });
    });
  });

  for (const [program, drive, queue] of [
    ['forwarder', 'seed', 'partner'],
    ['quoter', 'seedRequests', 'replies-to-workload'],
  ]) {
    it(`reads the queue ${queue} itself, so that an output which is never sent is lost`, async () => {
      const folder = projectOf([program], store, { BUG: program });
      const { code, scenario, stdout } = await discover(folder, ['--drive', shop(drive)]);
      expect([code, scenario.lifecycle.endsAt], stdout).to.deep.equal([0, [`${queue}-reader`]]);
      const { report } = await runWith(folder, [{ kill: { component: program, after: 'ack' } }]);
      expect(report.lifecycles.lost)
        .to.be.above(0)
        .and.equal(scenario.workload.count - report.components[program].sent);
    });
  }

  it('takes ends that share the events out for alternatives', async () => {
    const { code, scenario } = await learn(['europe', 'america'], 'seedTopic');
    const anyOf = ['america', 'europe'].map((component) => ({ component, effects: stored(component) }));
    expect([code, scenario.lifecycle.endsAt]).to.deep.equal([3, [{ anyOf, guess: true }]]);
  });

  it('counts the parts of a split event by the list that they come from', async () => {
    const { code, scenario } = await learn(['splitter', 'picking'], 'seed');
    expect([code, scenario.lifecycle.endsAt[0].parts]).to.deep.equal([0, 'size(body.items)']);
  });

  it('takes neither a rejection for a filter, nor the reader of an error queue for an end', async () => {
    const { code, found, scenario } = await learn(['picky', 'shipping', 'support'], 'seedTopic');
    expect([code, found.ends, scenario.lifecycle.mayEndAt]).to.deep.equal([1, ['shipping'], undefined]);
    expect(scenario.lifecycle.parked).to.deep.equal(['refused']);
  });

  it("prefers the key in a CloudEvent's data to the envelope's id, with the broker's address in parts", async () => {
    const parts = {
      BUS: undefined,
      BUS_SERVER: 'localhost',
      BUS_PORT: 5672,
      BUS_LOGIN: 'shop',
      BUS_PASS: 'bus-secret',
    };
    const { code, scenario } = await discover(
      projectOf(['renamer', 'shipping'], store, parts),
      ['--drive', shop('seedCloudEvents')],
      { broker: '' },
    );
    expect([code, scenario.lifecycle.key]).to.deep.equal([0, 'body.data.orderId']);
    expect(scenario.workload.fresh).to.have.members(['body.data.orderId', 'body.id']);
  });

  it("watches the application's own producer for a time, and then sends in its place", async () => {
    const { code, scenario } = await discover(projectOf(['ticker', 'relay', 'shipping'], store), [
      '--for',
      '3s',
    ]);
    expect([code, Object.keys(scenario.system.components)]).to.deep.equal([0, ['relay', 'shipping']]);
  });

  it('takes a fan-out for two ends, and a stop that one label explains for a filter', async () => {
    const { code, found, scenario } = await learn(['screen', 'shipping', 'audit'], 'seedTopic');
    expect(code).to.equal(3);
    expect(scenario.lifecycle.endsAt).to.have.deep.members([
      { component: 'audit', effects: stored('audit') },
      { component: 'shipping', effects: stored('shipping') },
    ]);
    expect(scenario.lifecycle.mayEndAt).to.deep.equal([
      { component: 'screen', where: 'body.kind == "test"', guess: true },
    ]);
    expect(found.doubts.join()).to.match(/screen sent nothing on for 10 of 40 events.*If it is a bug/);
    expect(found.report.lifecycles.unknown).to.be.above(0);
  });
});
