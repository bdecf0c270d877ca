// What a run makes of a dependency when the wire tells little or nothing, and what it records.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { readBatches } from '#dist/simulation/recording/recording.js';
import { eventsim, orders, run } from '../support/cli.js';
import { linesOf } from '../support/files.js';
import { actor } from '../support/stage.js';
import {
  expectAsStored,
  inNode,
  orderKeys,
  runWithStore,
  symptomsOf,
  table,
  usePostgres,
} from '../support/stores.js';

const shipping = { component: 'shipping', dependency: 'store' };
const remediesOf = ({ report }) => report.remedies.map(({ line }) => line);

describe('a run with a database', () => {
  const store = usePostgres({ password: 'hunter2-hunter2' });
  const runShipping = (habit, changes) =>
    runWithStore(store.url, { components: { shipping: inNode(habit) }, ...changes });

  it('does not take a quantity for a key that is a number', async () => {
    const workload = orders(20, { template: { id: '${n}', n: '${n}' }, rate: '50/s' });
    const result = await runShipping('swallows', {
      workload,
      faults: [{ failCall: { ...shipping, everyNth: 2 } }],
    });
    const owed = orderKeys.map((key) => key.slice('order-'.length));
    expect(expectAsStored(result, await store.shipped(), owed).doubled).to.equal(0);
    expect(result.report.verdict).to.equal('fail');
  });

  it('does not take silence for no writes, and gives a command that settles it', async () => {
    const components = { shipping: inNode('correct', { env: { STORE_URL: store.url } }) };
    const bypassing = await runWithStore(store.url, { components });
    expect(bypassing.report.verdict).to.equal('inconclusive');
    expect(bypassing.report.reasons.join()).to.include(
      'The proxy saw no write of shipping to the table "shipments"',
    );
    expect(remediesOf(bypassing)).to.deep.equal([
      `effects: psql "$STORE_URL" -Atc 'select YOUR_COLUMN from shipments'`,
    ]);
  });

  it('cannot pass on acks after a fault on the database', async () => {
    const result = await runShipping('swallows', {
      lifecycle: { effects: undefined },
      faults: [{ failCall: shipping }],
    });
    expect([result.report.verdict, (await store.shipped()).length]).to.deep.equal(['inconclusive', 19]);
    expect(remediesOf(result).join()).to.include('effects:');
  });

  it('survives an outage of the database, and does not blame the broker', async () => {
    const outage = [{ disconnect: shipping }, { refuse: shipping, for: '1500ms' }];
    const result = await runShipping('correct', {
      workload: orders(20, { rate: '6/s' }),
      faults: [
        {
          when: 'components.shipping.acked >= 1',
          sequence: [{ together: outage }, { blackhole: shipping, for: '1500ms' }],
        },
      ],
    });
    expect(expectAsStored(result, await store.shipped())).to.deep.equal({ lost: 0, doubled: 0 });
    expect(symptomsOf(result)).not.to.include.oneOf([
      'broken connection',
      'broker away',
      'failed connection',
    ]);
  });

  it('traces each commit, and records neither values nor the password', async () => {
    const workload = orders(20, { template: { id: 'order-${n}', n: 987_654_318 }, rate: '50/s' });
    const { folder, report } = await runShipping('repeats', {
      workload,
      lifecycle: { effects: table('public.shipments') },
    });
    expect(report.dependencies).to.deep.equal([{ ...shipping, calls: 20, failed: 0 }]);
    const { stdout } = await eventsim(['trace', 'out', 'order-3'], { cwd: folder });
    expect(stdout).to.match(/shipping-1 called store: INSERT shipments at [\d.]+ ms: committed/);

    const strings = new Set();
    await readBatches(join(folder, 'out'), ({ batch }) => batch.strings.forEach((text) => strings.add(text)));
    const files = readdirSync(join(folder, 'out'), { recursive: true, withFileTypes: true }).filter((file) =>
      file.isFile(),
    );
    const everything = [
      ...strings,
      ...files.map((file) => readFileSync(join(file.parentPath, file.name), 'utf8')),
    ].join();
    expect(everything).to.include('order_id').and.not.include('hunter2').and.not.include('VALUES');
  });
});

describe('a component with no adapter', () => {
  const unobserved = { adapter: 'none', ready: { log: 'consuming' } };
  const runLegacy = (habits, faults) =>
    run({
      components: {
        legacy: actor(
          { from: 'in', witness: true, idempotent: true, reconnects: true, ...habits },
          { ...unobserved, restart: '100ms' },
        ),
      },
      workload: orders(60, { rate: '20/s' }),
      lifecycle: { key: 'body.id', endsAt: [{ component: 'legacy', effects: 'cat stored.txt' }] },
      faults,
    });

  it('is judged by its store when it is killed', async () => {
    const result = await runLegacy({ early: true, workMs: 200, holds: 1 }, [
      { kill: { component: 'legacy' }, at: '1500ms' },
    ]);
    const owed = Array.from({ length: 60 }, (_, index) => `order-${index + 1}`);
    expect(expectAsStored(result, linesOf(join(result.folder, 'stored.txt')), owed).lost).to.be.above(0);
    expect(result.report.losses.map(({ to, cause }) => [to, cause])).to.deep.equal([
      ['legacy', 'not stored'],
    ]);
  });

  it('gets connection faults through its broker as a TCP dependency', async () => {
    const legacy = actor({ from: 'in', witness: true, idempotent: true, reconnects: true }, unobserved);
    const { report, folder } = await run({
      system: { dependencies: { broker: { url: '${AMQP_URL}', env: 'AMQP_URL' } } },
      components: { legacy },
      workload: orders(60, { rate: '50/s' }),
      lifecycle: { key: 'body.id', endsAt: [{ component: 'legacy', effects: 'cat stored.txt' }] },
      faults: [{ disconnect: { component: 'legacy', dependency: 'broker' }, at: '500ms' }],
    });
    expect([
      report.verdict,
      report.faults[0].fired,
      linesOf(join(folder, 'stored.txt')).length,
    ]).to.deep.equal(['pass', 1, 60]);
  });
});
