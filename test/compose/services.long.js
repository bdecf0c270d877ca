// Follows docs/guides/compose.md on a real container engine. test/slow/compose-services.slow.js has the other cases.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { eventually } from '../support/cli.js';
import { shopFolder, startShop } from '../support/compose-shop.js';
import { linesOf } from '../support/files.js';
import { blocks } from '../support/manual.js';

const all = Array.from({ length: 100 }, (_, index) => `order-${index + 1}`);

describe('the services of a compose file, as components', () => {
  let shop;
  before(async () => (shop = await startShop()));
  after(() => shop?.stop());
  afterEach(async () => expect(await shop.engine.contents()).to.deep.equal([]));

  function runGuide(env) {
    const folder = shopFolder();
    // A health check also runs at the end, when Redis itself can still say what it holds.
    const command =
      'docker-compose exec -T redis redis-cli -a redis-secret --scan >"$EVENTSIM_SCRATCH/stored.txt"';
    writeFileSync(
      join(folder, 'scenario.yaml'),
      blocks.get('docs/guides/compose.md yaml 1') + stringify({ health: [{ command }] }),
    );
    return shop.run({ folder, env });
  }

  it('lose the orders that Redis lacks, and no secret of the file is recorded', async () => {
    const { code, stderr, out, witness } = await runGuide();
    expect(code, stderr).to.equal(1);
    const stored = linesOf(join(out, 'scratch/stored.txt')).map((key) => key.replace('shipment:', ''));
    expect(stored).to.include.members([...witness]);
    const lifecycles = linesOf(join(out, 'lifecycles.jsonl')).map((line) => JSON.parse(line));
    expect(lifecycles.filter((each) => each.class === 'failed').map(({ key }) => key))
      .to.have.members(all.filter((key) => !stored.includes(key)))
      .and.not.have.length(0);

    expect(linesOf(join(out, 'logs/worker-1.log'))).to.deep.equal(
      Array(2).fill('starting with the password ***'),
    );
    expect(readdirSync(join(out, 'logs'))).to.include('redis.log');
    for (const entry of readdirSync(out, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    ))
      expect(readFileSync(join(entry.parentPath, entry.name), 'latin1'), entry.name).not.to.match(
        /(rabbit|redis)-secret/,
      );
  });

  it('pass once the worker acks after its work', async () => {
    const { code, stdout, stderr, report, witness } = await runGuide({ SHOP_ACK: 'late' });
    expect(code, stdout + stderr).to.equal(0);
    expect(report.faults[0].fired).to.equal(1);
    expect([...witness]).to.have.members(all);
  });

  it('leave nothing in the engine when the run is killed while one is paused', async () => {
    const { child, done } = shop.start({
      scenario: (scenario) =>
        (scenario.faults = [{ pause: { component: 'worker' }, at: '500ms', for: '4min' }]),
    });
    const hasPaused = async () =>
      (await shop.engine.api.listContainers({ all: true })).some(({ State }) => State === 'paused');
    await eventually(hasPaused, 200_000);
    child.kill('SIGKILL');
    await done;
    await eventually(
      () =>
        shop.engine.contents().then(
          ({ length }) => length === 0,
          () => false,
        ),
      90_000,
    );
  });

  it('leave nothing behind if the run is killed or interrupted while they are being made', async () => {
    for (const signal of ['SIGKILL', 'SIGINT']) {
      const { child, done } = shop.start();
      const count = () =>
        shop.engine.contents().then(
          ({ length }) => length,
          () => NaN,
        );
      await eventually(async () => (await count()) > 0, 200_000);
      child.kill(signal);
      expect((await done).code).to.equal(signal === 'SIGINT' ? 130 : null);
      await eventually(async () => (await count()) === 0, 90_000);
    }
  });
});
