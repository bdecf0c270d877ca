import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { eventually, orders, scenarioFolder, startEventsim } from '../support/cli.js';
import { linesOf } from '../support/files.js';
import { descendantsOf } from '../support/processes.js';
import { allOrders, expectDoubt, expectVerdict, playing, printing, runShop } from '../support/store-shop.js';

const effects = printing('stored');

describe('a key that does not find the events at one hop', () => {
  const fields = { envelope: 'body.data.orderId', 'new id': 'body.orderId' };
  for (const [wrap, field] of Object.entries(fields)) {
    it(`names the hop and the field behind a relay's ${wrap}, and passes with the line that it shows`, async () => {
      const components = { relay: playing('relay', { wrap }), sink: playing('sink', { from: 'out' }) };
      const confused = await runShop({ components, lifecycle: { effects } });
      expectDoubt(confused, 'keys: ');
      expect(confused.lines('stored')).to.have.members(allOrders);
      expect(confused.report.lifecycles.lost).to.equal(0);
      expect(confused.report.reasons[0]).to.include(
        `what relay sends to sink. There, ${field} has those values`,
      );
      const pasted = parse(confused.report.remedies[0].line);
      expectVerdict(await runShop({ components, lifecycle: { effects, ...pasted } }), 'pass');
    });
  }
});

describe('a store that prints other values than the keys', () => {
  it('convicts nobody', async () => {
    const result = await runShop({
      components: { sink: playing('sink') },
      lifecycle: { effects: `${effects} | tr -d a-z-` },
    });
    expectVerdict(result, 'inconclusive');
    expect(result.report.lifecycles.lost).to.equal(0);
    expect(result.report.reasons[0]).to.include('none is the key of an event');
  });
});

describe('a run whose own process is killed', () => {
  const commandOf = (pid) => spawnSync('ps', ['-o', 'args=', '-p', String(pid)], { encoding: 'utf8' }).stdout;

  for (const [name, words] of Object.entries({ tool: 'The Tool stopped', proxy: 'The proxy stopped' })) {
    it(`gives neither a pass nor a loss without its ${name}`, async () => {
      const cwd = scenarioFolder({
        components: { sink: playing('sink', {}, { restart: undefined }) },
        workload: orders(40, { rate: '20/s' }),
        lifecycle: { key: 'body.id', endsAt: ['sink'], effects, drain: '1s' },
      });
      const { child, done } = startEventsim(
        ['run', 'scenario.yaml', '--json', '--broker', await freshBroker()],
        // A port for the Tool makes the run start one.
        { cwd, env: { EVENTSIM_PORT: '0' } },
      );
      await eventually(() => linesOf(join(cwd, 'stored')).length >= 3, 60_000);
      const own = descendantsOf(child.pid).find((pid) => commandOf(pid).includes(`main.js ${name}`));
      process.kill(own, 'SIGKILL');
      const { code, stdout } = await done;
      const report = JSON.parse(stdout);
      expectVerdict({ code, report }, 'inconclusive');
      expect(report.lifecycles.lost).to.equal(0);
      expect(report.reasons.join()).to.include(words);
    });
  }
});
