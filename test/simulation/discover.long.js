import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import {
  acceptGuesses,
  discover,
  projectOf,
  runWith,
  shop,
  startStore,
  storePassword,
} from '../support/discover.js';
import { fixture } from '../support/files.js';
import { pathWithPython } from '../support/python.js';

describe('discover', () => {
  let store;
  before(async () => (store = await startStore()));
  after(() => store.stop());

  const learn = (programs, drive, ...rest) =>
    discover(projectOf(programs, store), ['--drive', shop(drive), ...rest]);
  const stored = (table) => ({ dependency: 'store', table });

  it('follows a renamed key past a trace id, and keeps secrets and data out of the scenario', async () => {
    const folder = projectOf(['renamer', 'shipping'], store);
    const { code, found, scenario, text } = await discover(folder, ['--drive', shop('seed')]);
    expect([code, found.doubts]).to.deep.equal([0, []]);
    expect(scenario.lifecycle).to.deep.include({
      key: 'body.orderId',
      keys: { queues: { shipments: 'body.parcel.ref' } },
      endsAt: [{ component: 'shipping', effects: stored('shipping') }],
    });
    expect(text)
      .to.include('in 40 of 40 events')
      .and.not.match(new RegExp(`${storePassword}|bus-secret|order-|sku-`));
    expect(statSync(join(folder, found.samples)).mode & 0o077).to.equal(0);

    // The store is never emptied, so each run needs keys of its own. The seed still picks the same events.
    const drops = [{ drop: { to: 'shipping', count: 3 } }];
    const [first, second] = [await runWith(folder, drops), await runWith(folder, drops)];
    const witness = await store.idsIn('shipping');
    for (const { keys } of [first, second]) {
      expect(keys('failed').filter((key) => !witness.includes(key))).to.have.length(3);
      expect(witness).to.include.members(keys('succeeded'));
    }
    const placesOf = ({ keys }) =>
      keys('failed').map(
        (key) => keys('succeeded').filter((other) => numberIn(other) < numberIn(key)).length,
      );
    expect(second.keys('succeeded')).not.to.include(first.keys('succeeded')[0]);
    expect(placesOf(second).sort()).to.have.length(3).and.deep.equal(placesOf(first).sort());
  });

  it('lets an end that is bound to only some events do without the others', async () => {
    const folder = projectOf(['europe', 'audit'], store, { BUG: 'europe' });
    const { code, scenario } = await discover(folder, ['--drive', shop('seedTopic')]);
    expect(code).to.equal(3);
    acceptGuesses(folder);
    expect((await runWith(folder, [])).code).to.equal(0);
    expect(JSON.stringify(scenario.lifecycle.endsAt)).to.include('routingKey == \\"order.us\\"');
    // The audit table has a row for every event, which must not stand in for the one that europe lacks.
    // With a start time, the kill hits the first event that comes. The seed could pick one that never goes there.
    const { keys } = await runWith(folder, [{ kill: { component: 'europe', after: 'ack' }, at: '1ms' }]);
    const [lost, inEurope] = [keys('failed'), await store.idsIn('europe')];
    expect(lost).not.to.have.length(0);
    expect(lost.filter((key) => inEurope.includes(key))).to.deep.equal([]);
    expect(await store.idsIn('audit')).to.include.members(lost);
  });

  it('passes a worker that drops one kind of event only once the user has called that a filter', async () => {
    const folder = projectOf(['screen', 'shipping'], store);
    const { code, found } = await discover(folder, ['--drive', shop('seedTopic')]);
    const { lifecycles, unknowns, remedies } = found.report;
    expect([code, lifecycles.filtered, lifecycles.lost]).to.deep.equal([3, 0, 0]);
    expect(unknowns.map(({ to, cause }) => [to, cause])).to.deep.equal([['screen', 'its end is a guess']]);
    expect(remedies.map(({ line }) => line)).to.deep.equal(['guess: false']);
    acceptGuesses(folder);
    const accepted = await runWith(folder, []);
    expect([accepted.code, accepted.report.lifecycles.filtered]).to.deep.equal([0, lifecycles.unknown]);
  });

  it('gives no pass and no clean exploration while a store goes around the proxy', async () => {
    const folder = projectOf(['relay', 'shipping'], store, { REDIS_HOST: 'localhost' });
    const { code, found } = await discover(folder, ['--drive', shop('seed')]);
    expect([code, found.report.reasons.join()]).to.satisfy(
      ([exit, why]) => exit === 3 && why.includes('does not check the store at $REDIS_HOST'),
    );
    const args = ['explore', 'learnt.yaml', '--broker', await freshBroker(), '--allow-destructive'];
    expect((await eventsim(args, { cwd: folder })).code).to.equal(3);
    const path = join(folder, 'learnt.yaml');
    writeFileSync(path, readFileSync(path, 'utf8').replace(/^ *- the store at .*$/m, '    []'));
    expect((await runWith(folder, [])).code).to.equal(0);
  });

  it('does not write down as a rule that a worker forgets every seventh event', async () => {
    const { code, found, scenario } = await learn(['forgetful', 'shipping'], 'seed');
    expect([code, scenario.lifecycle.mayEndAt]).to.deep.equal([1, undefined]);
    expect(found.doubts.join()).to.match(/forgetful sent nothing on for 5 of 40 events.*may be a bug/);
  });

  it('sends events that have no key one at a time, and counts their losses exactly', async () => {
    // The end writes long after its ack. The next event must wait for that, or the write would be taken for its own.
    const folder = projectOf(['measure', 'lengths'], store, { BUG: 'lengths', BUG_MS: 120 });
    const { code, scenario } = await discover(folder, ['--drive', shop('seedWords')]);
    expect([code, scenario.workload.oneAtATime, scenario.lifecycle.key]).to.deep.equal([0, true, undefined]);
    expect(scenario.lifecycle.endsAt).to.deep.equal([{ component: 'lengths', effects: stored('lengths') }]);
    const { report } = await runWith(folder, [{ drop: { to: 'lengths', count: 2 } }]);
    expect(report.lifecycles).to.include({ emitted: scenario.workload.count, lost: 2, unknown: 0 });
    const killed = await runWith(folder, [{ kill: { component: 'measure', before: 'ack' } }]);
    expect([killed.code, killed.report.lifecycles.duplicated]).to.deep.equal([0, 1]);
    const junk = await runWith(folder, [{ traffic: { queue: 'orders', count: 3 } }]);
    expect([junk.code, junk.report.reasons.join()]).to.satisfy(
      ([exit, why]) => exit === 3 && /no event had caused/.test(why),
    );
  });

  it('finds the store of an end that gets no key, and writes after all has gone quiet', async () => {
    const folder = projectOf(['measure', 'lengths'], store, { BUG: 'lengths', BUG_MS: 260 });
    const { found, scenario } = await discover(folder, ['--drive', shop('seedWords')]);
    expect(scenario.lifecycle.endsAt).to.deep.equal([{ component: 'lengths', effects: stored('lengths') }]);
    expect(found.doubts).to.deep.equal([]);
  });

  it('follows a Celery chain to its last task', async () => {
    const folder = projectOf(
      { worker: 'python3 -m celery -A chain worker --concurrency 2' },
      store,
      {},
      { 'chain.py': readFileSync(fixture('discover/chain.py')) },
    );
    const { code, scenario } = await discover(folder, ['--drive', 'python3 chain.py'], {
      env: { PATH: pathWithPython() },
    });
    expect(code).to.equal(0);
    expect(scenario.lifecycle.key).to.include('body[0][0].order');
    expect(scenario.lifecycle.endsAt).to.deep.equal([
      { component: 'worker', where: 'headers.task == "ship"', effects: stored('shipping') },
    ]);
  });

  it('makes enough events of one sample', async () => {
    const folder = projectOf([], store, {}, { 'one.csv': 'orderId,total\r\nA-1,10\r\n' });
    const commands = ['relay', 'shipping'].flatMap((name) => ['--command', `${name}: ${shop(name)}`]);
    rmSync(join(folder, 'Procfile'));
    const { code, found } = await discover(folder, [...commands, '--samples', 'one.csv', '--to', 'orders']);
    expect([code, found.events, found.key]).to.deep.equal([0, 20, 'body.orderId']);
  });

  describe('writes nothing, and names the cause,', () => {
    const expectRefusal = ({ code, text, stderr }, cause) => {
      expect([code, text], stderr).to.deep.equal([2, undefined]);
      expect(stderr).to.match(cause);
    };

    it('with too little traffic', async () => {
      expectRefusal(await learn(['relay', 'shipping'], 'seed 3'), /too little traffic.*3 events from drive/);
    });

    it('with two equally good keys, until it is told which', async () => {
      expectRefusal(
        await learn(['relay', 'printer'], 'seedTwoKeys'),
        /body.orderId and body.paymentId are equally good/,
      );
      const { code, scenario } = await learn(['relay', 'printer'], 'seedTwoKeys', '--key', 'body.paymentId');
      expect([code, scenario.lifecycle.key]).to.deep.equal([0, 'body.paymentId']);
    });

    it('with a worker that never connects, though it has a port open', async () => {
      const idle = `node -e "require('http').createServer().listen(0, '127.0.0.1'); console.log('wrong host')"`;
      expectRefusal(
        await learn({ relay: shop('relay'), shipping: idle }, 'seed'),
        /shipping did not connect to the broker[^]*wrong host/,
      );
    });
  });
});

/** Fresh keys count up with the events of a run. */
const numberIn = (key) => Number(/\d{9,}/.exec(key)?.[0]);
