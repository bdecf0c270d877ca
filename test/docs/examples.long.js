import { once } from 'node:events';
import { appendFileSync, chmodSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { exploredKinds } from '#dist/simulation/scenario/explored-kinds.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { jsonLines } from '../support/detect.js';
import { linesOf, root } from '../support/files.js';
import { blocks as blocksByPath } from '../support/manual.js';
import { metamodelOf } from '../support/metamodel.js';
import { projectWith, startShell, typeCheck } from '../support/project.js';
import { startRunningShop } from '../support/running.js';
import { startTool } from '../support/tool.js';

/** The blocks by their page's file name, as in `faults.md yaml 1`, so that a page can move to another folder. */
const blocks = new Map([...blocksByPath].map(([name, code]) => [name.replace(/^.*\//, ''), code]));

/** The blocks that can't be run from here, or that another test takes from their page or runs in another way. */
const elsewhere = {
  'README.md sh 1': 'test/slow/discover.slow.js',
  'discover.md sh 1': 'test/sut-example/orders-service.long.js',
  'README.md sh 2': 'these tests themselves, and those of the demo',
  'cluster.md yaml 1': 'test/slow/cluster-setup.slow.js',
  'cluster.md yaml 2': 'test/slow/cluster-faults.slow.js',
  'cluster.md sh 1': 'test/slow/named-cluster.slow.js',
  'compose.md yaml 1': 'test/compose/services.long.js',
  'metrics.md sh 1': 'test/slow/container-broker.slow.js, without Grafana',
  'other-pipelines.md yaml 2': 'test/simulation/frameworks.long.js',
  'routing.md yaml 1': 'test/routing/shovels.long.js',
  'tool.md sh 1': 'test/slow/survival.slow.js',
};
// These guides each have a test that follows them from top to bottom.
const ofGuides = [...blocks.keys()].filter((name) =>
  /^(your-pipeline|orders-service|monitoring)\.md/.test(name),
);
const taken = new Set([...Object.keys(elsewhere), ...ofGuides]);
const block = (name) => (taken.add(name), blocks.get(name));

const orders = parse(block('README.md yaml 1'));
/** The README's scenario, with these keys in place of its own. */
const ordersWith = (keys) => stringify({ ...orders, ...keys });
const reportIn = (folder) => JSON.parse(readFileSync(join(folder, 'report.json'), 'utf8'));

describe("the manual's examples", () => {
  let url, stops;
  /** The test's broker stands in for the one that a page names. */
  function start(lines, cwd, env) {
    const own = lines.replaceAll(/amqp:\/\/(localhost|rabbit(\.staging)?)\b/g, url);
    const shell = startShell(own, cwd, { EVENTSIM_BROKER_URL: url, ...env });
    stops.push(shell.stop);
    return shell;
  }
  async function shell(lines, cwd, code = 0, env) {
    const result = await start(lines, cwd, env).done;
    expect(result.code, result.stdout + result.stderr).to.equal(code);
    return result.stdout;
  }
  async function run(keys, code, files) {
    const cwd = projectWith('orders', { 'orders.yaml': ordersWith(keys), ...files });
    for (const name of Object.keys(files ?? {})) chmodSync(join(cwd, name), 0o755);
    await shell('PATH=.:$PATH eventsim run orders.yaml --out out', cwd, code);
    return { cwd, ...reportIn(join(cwd, 'out')) };
  }
  async function toolHearing(component) {
    const tool = await startTool(url);
    stops.push(() => tool.stop());
    return () =>
      eventually(async () =>
        JSON.stringify((await tool.call('GET', '/snapshot')).body).includes(`"${component}"`),
      );
  }
  const few = { ...orders.workload, count: 100 };
  const brief = { ...orders.lifecycle, within: '2s' };

  beforeEach(async () => ([url, stops] = [await freshBroker(), []]));
  afterEach(() => Promise.all(stops.map((stop) => stop())));

  const { steps } = parse(block('in-tests.md yaml 1')).jobs.faults;
  it("the CI job runs the README's scenario, fails, and keeps the reports", async () => {
    const cwd = projectWith('orders', { 'orders.yaml': blocks.get('README.md yaml 1') });
    await shell(steps.at(-2).run, cwd, 1);
    const kept = join(cwd, steps.at(-1).with.path);
    const shipped = new Set(linesOf(join(cwd, 'shipped.txt')));
    expect(reportIn(join(kept, 'orders')).lifecycles.lost)
      .to.equal(1000 - shipped.size)
      .and.be.within(1, 20);
    expect(readFileSync(join(kept, 'orders.xml'), 'utf8')).to.include('<failure');
    expect(existsSync(join(kept, 'orders/report.html'))).to.equal(true);
  });

  const mochaTest = block('in-tests.md ts 1');
  it('the mocha test compiles strictly, passes, and fails on the broken pipeline', async () => {
    const broken = mochaTest.replace('crash-fixed.yaml', 'crash.yaml');
    const cwd = projectWith('orders', { 'fixed.ts': mochaTest, 'broken.ts': broken });
    expect(await typeCheck('fixed.ts broken.ts', cwd)).to.include({ code: 0, stdout: '' });
    expect(await shell('mocha fixed.js', cwd)).to.include('1 passing');
    expect(await shell('mocha broken.js', cwd, 1, { EVENTSIM_BROKER_URL: await freshBroker() })).to.match(
      /in billing +\d+ +kill/,
    );
  });

  const [kill, effects] = ['your-pipeline.md yaml 2', 'other-pipelines.md yaml 1'].map((name) =>
    parse(block(name)),
  );
  const expectations = ['scenarios', 'extending'].flatMap((page) => parse(block(`${page}.md yaml 1`)).expect);
  it('a kill, effects and expectations', async () => {
    const keys = { ...kill, workload: few, lifecycle: { ...brief, ...effects }, expect: expectations };
    const report = await run(keys, 1, { psql: 'cat shipped.txt', 'shipped.txt': '' });
    expect(report.effects.stored).to.equal(100 - report.lifecycles.lost);
    expect(report.expectations.map(({ result }) => result))
      .to.have.length(5)
      .and.not.include('inconclusive');
  });

  const faults = parse(block('faults.md yaml 1'));
  const action = block('faults.md js 1');
  it("a list of faults, and an action of one's own", async () => {
    const keys = {
      actions: 'own.js',
      faults: [...faults.faults, { stopDatabase: {}, for: '1s' }],
      lifecycle: brief,
    };
    const report = await run(keys, 1, { 'own.js': action, docker: 'echo "$@" >> docker.txt' });
    expect(report.faults.filter(({ fired }) => fired > 0).map(({ kind }) => kind)).to.include.members([
      'drop',
      'kill',
      'pause',
      'stopDatabase',
    ]);
    expect(linesOf(join(report.cwd, 'docker.txt'))).to.deep.equal(['pause db', 'unpause db']);
  });

  const constraints = parse(block('constraints.md yaml 1'));
  it('constraints and health checks', async () => {
    const tool = await startTool(await freshBroker());
    stops.push(() => tool.stop());
    const health = JSON.parse(
      JSON.stringify(constraints.health).replace('http://localhost:8080/ready', `${tool.address}/healthz`),
    );
    // These programs have no probe, and so no state.
    const report = await run({ ...constraints, health, workload: few, lifecycle: brief, faults: [] }, 3);
    const open = report.constraints.filter(({ result }) => result === 'inconclusive');
    expect(open.map(({ expression }) => expression)).to.deep.equal(['state.cached <= 1']);
    expect(report.health.map(({ result }) => result)).to.deep.equal(['pass', 'pass']);
  });

  const legacy = parse(block('dependencies.md yaml 1'));
  it('a component with no adapter', async () => {
    const reader = `AMQP_URL=$(echo "$AMQP_URL" | sed "s/$AMQP_HOST:$AMQP_PORT/$2:$4/") exec python3 shipping.py`;
    const keys = {
      ...legacy,
      system: { ...legacy.system, name: 'shop', setup: 'touch shipped.txt; ln -s shipped.txt seen.txt' },
      workload: { ...few, to: { queue: 'shipments' } },
      lifecycle: { ...brief, ...legacy.lifecycle },
    };
    keys.system.components.legacy.restart = '100ms';
    const report = await run(keys, 0, { reader });
    expect([report.faults[0].fired, report.effects.stored]).to.deep.equal([1, 100]);
  });

  const capacity = block('capacity.md sh 1');
  it('a prediction', async () => {
    const cwd = projectWith('orders', { 'orders.yaml': ordersWith({ workload: few, faults: [] }) });
    expect(await shell(capacity, cwd)).to.match(/bottleneck/i);
  });

  const exploring = block('explore.md sh 1');
  const skipping = parse(block('explore.md yaml 1'));
  it('exploring, with fewer kinds of fault', async () => {
    const cwd = projectWith('bugs');
    symlinkSync('.', join(cwd, 'bugs'));
    symlinkSync('.', join(cwd, 'sut-example'));
    const skip = [...skipping.explore.skip, ...exploredKinds.filter((kind) => kind !== 'kill')];
    appendFileSync(join(cwd, 'early-ack.yaml'), stringify({ explore: { skip } }));
    expect(await shell(exploring.replace('3m', '4m --repeats 0 --allow-destructive'), cwd, 1))
      .to.include('Events are lost in billing')
      .and.include('explore.skip leaves it out');
  });

  const [staging, visit] = ['yaml', 'sh'].map((language) => block(`running-systems.md ${language} 1`));
  it('a running system, for a shorter time', async () => {
    const shop = await startRunningShop();
    stops.push(shop.stop);
    url = shop.url;
    const scenario = staging.replaceAll('shipping', 'sink').replace('orderId', 'id').replace('1min', '8s');
    expect(await shell(visit, projectWith('orders', { 'staging.yaml': scenario }), 1)).to.match(
      /billing → sink +10 +drop/,
    );
  });

  const [rules, actions, inScenario] = [1, 2, 3].map((n) => block(`situations.md yaml ${n}`));
  const [live, fromFile, tested] = block('situations.md sh 1').split('\n');
  it('rules: live, on a file, and under test', async () => {
    const readings = [91, 95, 70, 70].map((cpu, at) => ({
      time: [0, 10_000, 20_000, 90_000][at],
      host: 'a',
      cpu,
    }));
    const cwd = projectWith('situations', {
      'rules.yaml': rules,
      'readings.csv': `time,host,cpu\n${readings.map((reading) => Object.values(reading).join()).join('\n')}`,
      'rules.test.yaml': stringify({
        tests: [
          {
            name: 'hot',
            events: readings.map(({ time, ...event }) => ({ at: `${time}ms`, event })),
            expect: [{ situation: 'noRecovery' }],
          },
        ],
      }),
    });
    const named = (text) => jsonLines(text).map(({ situation, action: what }) => [situation, what]);
    expect(named(await shell(fromFile, cwd))).to.deep.equal([['noRecovery', 'scale out']]);
    await shell(tested, cwd);

    await withChannel(url, (channel) => channel.assertExchange('monitoring', 'topic'));
    const { output } = start(live, cwd);
    await eventually(() => output.stderr.includes('"ports"'));
    await withChannel(url, (channel) => {
      for (const reading of readings)
        channel.publish('monitoring', 'readings.a', Buffer.from(JSON.stringify(reading)));
      return channel.waitForConfirms();
    });
    await eventually(() => output.stdout.endsWith('\n'));
    expect(named(output.stdout)).to.deep.equal([['noRecovery', 'scale out']]);
  });

  it('actions: a webhook and a command', async () => {
    const calls = [];
    const hook = createServer((request, response) => {
      void json(request).then((body) => calls.push([request.headers.authorization, body]));
      response.end();
    });
    await once(hook.listen(0, '127.0.0.1'), 'listening');
    stops.push(() => hook.close().closeAllConnections());
    const cwd = projectWith('situations', {
      'rules.yaml': actions,
      'clean-up.sh': '#!/bin/sh\necho "$1" > cleaned.txt\n',
    });
    chmodSync(join(cwd, 'clean-up.sh'), 0o755);
    const { output } = start(live, cwd, {
      ALERT_URL: `http://127.0.0.1:${hook.address().port}`,
      ALERT_TOKEN: 'token',
    });
    await eventually(() => output.stderr.includes('"ports"'));
    await withChannel(url, (channel) => {
      for (const reading of [
        { time: 0, cpu: 95 },
        { time: 90_000, cpu: 5, disk: 99 },
      ])
        channel.publish('monitoring', '', Buffer.from(JSON.stringify({ host: 'a', ...reading })));
      return channel.waitForConfirms();
    });
    await eventually(() => calls.length === 2 && linesOf(join(cwd, 'cleaned.txt')).join() === 'a');
    expect(calls).to.deep.equal(
      ['begin', 'end'].map((phase) => ['Bearer token', { text: `a is hot: ${phase}` }]),
    );
  });

  it('situations in a scenario', async () => {
    const own = {
      inputs: { changes: { format: 'changes' } },
      rules: { overloaded: { lasts: '1min' }, noRecovery: { where: 'op == "never"' } },
    };
    const report = await run({ ...parse(inScenario), lifecycle: brief }, 0, { 'rules.yaml': stringify(own) });
    expect(report.faults[0]).to.include({ kind: 'scale' }).and.property('fired').above(0);
  });

  const [sensorCommands, metamodel] = ['sh', 'yaml'].map((language) => block(`models.md ${language} 1`));
  it('a metamodel, and the sensor network', async () => {
    expect(metamodelOf(metamodel).descriptor.classes.map(({ name }) => name)).to.include('Sensor');
    const [tool, ...rest] = sensorCommands.split('\n');
    const cwd = projectWith('sensors');
    const { output } = start(`${tool}\nwait`, cwd, { EVENTSIM_PORT: '0' });
    await eventually(() => output.stderr.includes('"url"'));
    const lines = rest.join('\n').replace('localhost:9470', /"url":"(.*?)"/.exec(output.stderr)[1]);
    writeFileSync(
      join(cwd, 'package.json'),
      JSON.stringify({ type: 'module', dependencies: { eventsim: `file:${root}` } }),
    );
    const offline = {
      npm_config_offline: 'true',
      npm_config_audit: 'false',
      npm_config_ignore_scripts: 'true',
    };
    expect(await shell(lines, cwd, 0, offline)).to.include(/# (.*)/.exec(lines)[1]);
  });

  const [preloading, attaching] = ['sh', 'js'].map((language) => block(`probe.md ${language} 1`));
  const connecting = `import amqp from 'amqplib';\nconst connection = await amqp.connect(process.env.EVENTSIM_BROKER_URL);\n`;
  it('the probe, preloaded', async () => {
    const heard = await toolHearing('billing');
    start(
      preloading,
      projectWith('orders', {
        'billing.js': `${connecting}(await connection.createChannel()).publish('', 'a', Buffer.of());`,
      }),
    );
    await heard();
  });

  it('the probe, attached', async () => {
    const heard = await toolHearing('packer');
    await withChannel(url, (channel) => channel.assertQueue('parcels'));
    const program = `${connecting}const [held, batch, parcel] = [[], [], Buffer.from('box')];\n${attaching}`;
    start('node packer.js', projectWith('orders', { 'packer.js': program }));
    await heard();
    await eventually(() =>
      withChannel(url, async (channel) => (await channel.checkQueue('parcels')).messageCount === 1),
    );
  });

  const sidecar = block('proxy.md sh 1');
  it('a sidecar proxy', async () => {
    const heard = await toolHearing('billing');
    const cwd = projectWith('orders');
    const { output } = start(sidecar.replaceAll(/567\d\b/g, '0'), cwd);
    await eventually(() => output.stderr.includes('billing'));
    const through = Object.assign(new URL(url), { port: /"port":(\d+)/.exec(output.stderr)[1] });
    start('python3 billing.py', cwd, { AMQP_URL: through.href });
    await heard();
  });

  const adapter = block('extending.md python 1');
  it("an adapter of one's own", async () => {
    const heard = await toolHearing('packer');
    start('python3 adapter.py', projectWith('orders', { 'adapter.py': adapter }));
    await heard();
  });

  const excerpts = [1, 2, 3].map((n) => block(`extending.md ts ${n}`));
  it('excerpts are those of the source', () => {
    for (const [, path, code] of excerpts.map((excerpt) => /^\/\/ (.*)\n([^]*)/.exec(excerpt)))
      expect(readFileSync(join(root, path), 'utf8')).to.include(code);
  });

  it('are all here', () => {
    expect(blocks.size, 'no two pages with blocks share a file name').to.equal(blocksByPath.size);
    expect([...taken]).to.have.members([...blocks.keys()]);
  });
});
