// Whole runs through RabbitMQ's own shovels. They share one session, and so one private broker.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { launchers } from '#dist/cli/launchers.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { silentProgress } from '#dist/simulation/render/progress.js';
import { Session } from '#dist/simulation/run/session.js';
import { hops, orders, scenarioFolder } from '../support/cli.js';
import { fixture, linesOf } from '../support/files.js';

const count = 10;
const ids = Array.from({ length: count }, (_, n) => `order-${n + 1}`);
const component = (from, settings) => ({
  command: `node "${fixture('routed-worker.js')}"`,
  adapter: 'node',
  env: { WORKER: JSON.stringify({ setup: [['assertQueue', from]], from, ...settings }) },
});
const relayTo = (...route) => component('in', { usually: [route] });
const midToOut = { 'src-queue': 'mid', 'dest-queue': 'out' };

describe('a run with a shovel', () => {
  let session;
  before(() => {
    const settings = { ...loadSettings(), brokerUrl: '' };
    session = new Session({
      settings,
      launchers,
      progress: silentProgress,
      signal: new AbortController().signal,
    });
  });
  after(() => session.close());

  async function run(shovels, { components, lifecycle, ...rest } = {}) {
    const parameters = Object.entries(shovels).map(([name, value]) => ({
      component: 'shovel',
      name,
      value: { 'src-uri': 'amqp://', 'dest-uri': 'amqp://', ...value },
    }));
    const folder = scenarioFolder(
      {
        system: { definitions: 'rabbit.json' },
        components: { relay: relayTo('', 'mid'), sink: component('out'), ...components },
        workload: orders(count),
        lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
        ...rest,
      },
      { 'rabbit.json': JSON.stringify({ parameters }) },
    );
    const out = join(folder, 'out');
    const scenario = await loadScenario(join(folder, 'scenario.yaml'));
    const report = await session.run(scenario, out);
    const broker = await session.startBroker(scenario);
    expect(JSON.parse(await broker.request('GET', 'parameters/shovel')), 'left behind').to.deep.equal([]);
    const judged = linesOf(join(out, 'lifecycles.jsonl')).map((line) => JSON.parse(line));
    const keys = (wanted) => judged.filter((each) => each.class === wanted).map(({ key }) => key);
    const witness = linesOf(join(folder, 'witness.txt'));
    return { report, out, keys, missing: ids.filter((id) => !witness.includes(id)) };
  }

  function expectPass({ report, missing }) {
    expect([report.verdict, missing], JSON.stringify(report.reasons)).to.deep.equal(['pass', []]);
  }

  function expectLoss({ report, keys, missing }, ...hop) {
    expect([report.verdict, hops(report.losses)]).to.deep.equal(['fail', [[...hop, missing.length]]]);
    expect(keys('failed')).to.have.members(missing);
  }

  it('follows events with no key to another broker, which it never contacts, and records no password', async () => {
    let calls = 0;
    const production = createServer((socket) => (calls++, socket.destroy())).listen(0, '127.0.0.1');
    await once(production, 'listening');
    const uri = `amqp://ops:hush-4711@127.0.0.1:${production.address().port}/east`;
    const result = await run(
      {
        'to east': { ...midToOut, 'dest-uri': uri, 'dest-add-forward-headers': true },
        mirror: { 'src-exchange': 'amq.fanout', 'dest-uri': uri, 'dest-exchange': 'amq.fanout' },
      },
      { lifecycle: { key: undefined } },
    ).finally(() => production.close());
    expectPass(result);
    expect([calls, result.report.components['shovel:to east'].sent]).to.deep.equal([0, count]);
    expect(result.report.notes.join()).to.match(/"mirror", which was not set up.*"to east" joins two/);
    for (const file of readdirSync(result.out, { recursive: true, withFileTypes: true }))
      if (file.isFile())
        expect(readFileSync(join(file.parentPath, file.name), 'latin1')).not.to.include('hush');
  });

  it('loses events to a cut with no-ack, and with on-confirm waits for the shovel to come back', async () => {
    // The broker restarts a shovel at once the first time, and after its delay the second. That delay is longer than `within`.
    const cut = { disconnect: { component: 'shovel:east', before: 'deliver' } };
    const faults = [cut, { loseConfirm: { component: 'shovel:east' } }];
    expectPass(await run({ east: { ...midToOut, 'reconnect-delay': 3 } }, { faults }));
    const careless = await run({ east: { ...midToOut, 'ack-mode': 'no-ack' } }, { faults: [cut] });
    expect(careless.report.verdict).to.equal('fail');
    expect(careless.keys('failed')).to.have.members(careless.missing);
    for (const { to, cause } of careless.report.losses)
      expect([to, cause]).to.deep.equal(['shovel:east', 'disconnect']);
  });

  it('between exchanges passes with the right key, and blames the shovel for a wrong one', async () => {
    const setup = [
      ['assertExchange', 'shop', 'topic'],
      ['assertQueue', 'out'],
      ['bindQueue', 'out', 'amq.direct', 'paid'],
    ];
    const components = { relay: relayTo('shop', 'order.paid'), sink: component('out', { setup }) };
    const from = { 'src-exchange': 'shop', 'src-exchange-key': 'order.*', 'dest-exchange': 'amq.direct' };
    const withKey = (key) => run({ [key]: { ...from, 'dest-exchange-key': key } }, { components });
    expectPass(await withKey('paid'));
    expectLoss(await withKey('payed'), 'shovel:payed', 'amq.direct/payed', 'unroutable');
  });

  it('that removes itself leaves the later events in its queue, and is there again for the next run', async () => {
    const result = await run({ east: { ...midToOut, 'src-delete-after': 4 } });
    expect(result.missing).to.deep.equal(ids.slice(4));
    expectLoss(result, 'relay', 'shovel:east', 'no consumer');
    expect(result.report.notes.join()).to.include('removed itself');
    expectPass(await run({ east: { ...midToOut, 'src-delete-after': count } }));
  });

  it('does not begin if a fault names a shovel that is not there', async () => {
    const faults = [{ disconnect: { component: 'shovel:eats' } }];
    expect(await run({ east: midToOut }, { faults }).then(() => '', String)).to.include(
      'Did you mean "shovel:east"',
    );
  });

  it("does not begin if the broker refuses the shovel, and gives the broker's reason", async () => {
    const refusalOf = (value) => run({ east: value }).then(() => '', String);
    expect(await refusalOf({ ...midToOut, 'ack-mode': 'never' })).to.include('ack-mode should be one of');
    expect(await refusalOf({ ...midToOut, 'src-consumer-args': { 'x-stream-offset': 'first' } })).to.include(
      "invalid arg 'x-stream-offset'",
    );
    expect(await refusalOf({ 'src-exchange': 'nope', 'dest-queue': 'out' })).to.include("no exchange 'nope'");
  });
});
