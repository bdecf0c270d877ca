import { join } from 'node:path';
import { expect } from 'chai';
import { eventsim } from '../support/cli.js';
import {
  allOrders,
  expectDoubt,
  expectLosses,
  expectVerdict,
  playing,
  printing,
  runShop,
} from '../support/store-shop.js';

const effects = printing('stored');
const repeatsIn = (lines) => lines.length - new Set(lines).size;

describe('the built-in checks', () => {
  it('stay on beside an expectation about something else, and when a recording is judged again', async () => {
    const result = await runShop({
      components: { relay: playing('relay', { swallows: true }), sink: playing('sink', { from: 'out' }) },
      expect: ['latency.p99 < 60000'],
    });
    expectLosses(result, allOrders);
    const codeWith = async (source) =>
      (await eventsim(['report', join(result.folder, 'out'), '--expect', source])).code;
    expect([await codeWith('lifecycles.failed <= 4'), await codeWith('lifecycles.lost <= 4')]).to.deep.equal([
      1, 0,
    ]);
  });

  for (const once of [false, true]) {
    it(`${once ? 'pass an idempotent sink' : 'fail a sink that stores a duplicate'}`, async () => {
      const result = await runShop({
        components: { sink: playing('sink', { once }) },
        lifecycle: { effects },
        faults: [{ duplicate: { to: 'sink', count: 3 } }],
      });
      expectVerdict(result, once ? 'pass' : 'fail');
      expect([result.report.effects.doubled, repeatsIn(result.lines('stored'))]).to.deep.equal(
        once ? [0, 0] : [3, 3],
      );
    });
  }
});

describe('an end that is killed', () => {
  const faults = [{ kill: { component: 'sink', after: 'ack' } }];

  it('is not believed, until its store shows what it had kept in memory', async () => {
    const components = { sink: playing('sink', { buffers: true }) };
    const unchecked = await runShop({ components, faults });
    expectDoubt(unchecked, 'effects: ');
    expect(
      unchecked.keys('succeeded').filter((key) => !unchecked.lines('stored').includes(key)),
    ).to.deep.equal([]);
    expectLosses(await runShop({ components, faults, lifecycle: { effects } }), allOrders);
  });

  it('is believed if the scenario states that it acks late, and the verdict says what it rests on', async () => {
    const result = await runShop({ components: { sink: playing('sink', {}, { acks: 'late' }) }, faults });
    expectVerdict(result, 'pass');
    expect(new Set(result.lines('stored'))).to.deep.equal(new Set(allOrders));
    const { stdout } = await eventsim(['report', join(result.folder, 'out')]);
    expect(stdout.split('\n')[0]).to.match(/^PASS .* rests on acks/);
  });

  it('may have done work that it never acked, so that a check on duplicates needs the store', async () => {
    const expectations = ['lifecycles.duplicated == 0'];
    const sink = (settings) => ({ sink: playing('sink', settings, { acks: 'late' }) });
    const killed = { expect: expectations, faults: [{ kill: { component: 'sink', before: 'ack' } }] };
    expectDoubt(await runShop({ ...killed, components: sink({}) }), 'effects: ');
    expectVerdict(
      await runShop({ ...killed, components: sink({ once: true }), lifecycle: { effects } }),
      'pass',
    );
  });
});

describe('ends with a store each', () => {
  for (const special of ['forget', undefined]) {
    it(`${special ? 'fail when one forgets what the other stores' : 'pass when both store all'}`, async () => {
      const result = await runShop({
        components: {
          first: playing('sink', { file: 'first', audits: true }),
          second: playing('sink', { from: 'shelf', file: 'second', special }),
        },
        lifecycle: {
          endsAt: ['first', 'second'].map((component) => ({ component, effects: printing(component) })),
        },
      });
      expect(result.lines('first')).to.have.members(allOrders);
      if (special) expectLosses(result, allOrders, result.lines('second'));
      else expectVerdict(result, 'pass');
    });
  }
});

describe('the end of a run', () => {
  it('waits for an effect that is doubled long after its ack', async () => {
    const result = await runShop({
      components: { sink: playing('sink', { special: 'again', afterMs: 1500 }) },
      lifecycle: { effects, within: '2s' },
    });
    expectVerdict(result, 'fail');
    expect([result.report.effects.doubled, repeatsIn(result.lines('stored'))]).to.deep.equal([4, 4]);
  });

  it('waits for an event that is parked long after its ack', async () => {
    const components = { sink: playing('sink', { special: 'park', afterMs: 1500 }) };
    expectLosses(await runShop({ components, lifecycle: { within: '2s' } }), allOrders);
  });
});

describe('an end that sends to a queue that nobody reads', () => {
  it('is in doubt if it sends only some events there, until the line that it shows is added', async () => {
    const components = { sink: playing('sink', { special: 'aside' }) };
    expectDoubt(await runShop({ components }), 'parked: ["shelf"]');
    expectLosses(await runShop({ components, lifecycle: { parked: ['shelf'] } }), allOrders);
  });

  it('passes if it sends them all', async () => {
    expectVerdict(await runShop({ components: { sink: playing('sink', { audits: true }) } }), 'pass');
  });
});

describe('an event that is split', () => {
  const sink = playing('sink', { from: 'out', once: true });
  const eachKeyOnce = `${effects} | cut -f1 | sort -u`;
  const wholeIn = (result) =>
    allOrders.filter(
      (key) => result.lines('stored').filter((line) => line.startsWith(`${key}\t`)).length === 3,
    );
  const killed = [{ kill: { component: 'splitter', after: 'publish' } }];

  it('is lost with one dropped part, though its key is stored', async () => {
    const result = await runShop({
      components: { splitter: playing('splitter'), sink },
      lifecycle: { effects: eachKeyOnce },
      faults: [{ drop: { to: 'sink', count: 3 } }],
    });
    expectLosses(result, allOrders, wholeIn(result));
  });

  const leaks = {
    'a relay swallows a part': {
      components: {
        splitter: playing('splitter', { to: 'parts' }),
        relay: playing('relay', { from: 'parts', swallows: true, part: 1 }),
        sink,
      },
    },
    'the splitter dies after its ack': {
      components: { splitter: playing('splitter', { acksFirst: true }), sink },
      faults: killed,
    },
  };
  for (const [name, scenario] of Object.entries(leaks)) {
    it(`is in doubt when ${name}, and lost once the number of parts is stated`, async () => {
      const unstated = await runShop({ ...scenario, lifecycle: { effects: eachKeyOnce } });
      expectDoubt(unstated, '- { component: sink, parts: ');
      expect(unstated.keys('succeeded')).to.have.members(wholeIn(unstated));
      const stated = await runShop({ ...scenario, lifecycle: { endsAt: [{ component: 'sink', parts: 3 }] } });
      expectLosses(stated, allOrders, wholeIn(stated));
    });
  }

  it('succeeds when a splitter that acks last is killed, and sends its parts again with new bodies', async () => {
    const result = await runShop({
      components: { splitter: playing('splitter'), sink },
      lifecycle: { effects },
      faults: killed,
    });
    expectVerdict(result, 'pass');
    expect(wholeIn(result)).to.deep.equal(allOrders);
  });
});
