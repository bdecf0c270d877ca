import { expect } from 'chai';
import { orders } from '../support/cli.js';
import { freePort } from '../support/processes.js';
import {
  expectDoubt,
  expectLosses,
  expectVerdict,
  playing,
  printing,
  runShop,
} from '../support/store-shop.js';

const [effects, accepted] = [printing('stored'), printing('accepted')];
const listening = { ready: { log: 'listening' } };

describe('an HTTP entry', () => {
  async function runApi({ api = {}, spec = {}, sink = {}, retry, ...scenario }) {
    const port = await freePort();
    return runShop({
      components: {
        api: playing('api', { port, ...api }, { ...listening, ...spec }),
        ...(api.outbox && { outbox: playing('outbox', {}, listening) }),
        sink: playing('sink', sink),
      },
      workload: orders(40, { rate: '20/s', to: { http: `http://127.0.0.1:${port}/` }, retry }),
      ...scenario,
    });
  }
  const nacks = [{ nackPublish: { component: 'api', count: 3 } }];

  it('that commits and then fails to publish is in doubt, and has lost what `accepted` lists', async () => {
    expectDoubt(await runApi({ faults: nacks, lifecycle: { effects } }), 'accepted: ');
    const result = await runApi({ faults: nacks, lifecycle: { effects, accepted } });
    expectLosses(result, result.lines('accepted'));
  });

  it('is not excused by an `accepted` that lists nothing', async () => {
    const result = await runApi({ faults: nacks, lifecycle: { effects, accepted: 'true' } });
    expectDoubt(result, 'accepted: ');
    expect(result.report.reasons.join()).to.include('does not list 37 events that got in');
  });

  it('with an outbox passes when it is killed, though it has no traffic on the broker', async () => {
    const result = await runApi({
      api: { outbox: true },
      sink: { once: true },
      retry: { times: 30, after: '200ms' },
      faults: [{ kill: { component: 'api' }, at: '300ms' }],
      lifecycle: { effects, accepted },
    });
    expectVerdict(result, 'pass');
    expect([new Set(result.lines('stored')).size, result.report.lifecycles.succeeded]).to.deep.equal([
      40, 40,
    ]);
  });

  it('doubles an order when it dies before its answer, and the client tries again', async () => {
    const result = await runApi({
      retry: { times: 30, after: '200ms' },
      faults: [{ kill: { component: 'api', after: 'publish' } }],
      lifecycle: { effects, accepted },
    });
    expectVerdict(result, 'fail');
    const twice = result.lines('stored').filter((key, index, all) => all.indexOf(key) < index);
    expect(twice).not.to.have.length(0);
    expect(result.report.effects.doubled).to.equal(twice.length);
  });

  it('that never comes back can not pass, whatever the scenario allows', async () => {
    const result = await runApi({
      api: { outbox: true },
      spec: { restart: undefined },
      faults: [{ kill: { component: 'api' }, at: '500ms' }],
      lifecycle: { effects, accepted },
      expect: ['lifecycles.refused <= 40'],
    });
    expectDoubt(result, 'retry: ');
  });
});

describe('a producer', () => {
  const runProducer = (persists, faults, lifecycle) =>
    runShop({
      components: {
        producer: playing(
          'producer',
          { persists, awaitsCut: faults === outage },
          { job: true, restart: undefined },
        ),
        sink: playing('sink', { once: true }),
      },
      workload: undefined,
      faults,
      lifecycle: { effects, ...lifecycle },
    });
  const nacks = [{ nackPublish: { component: 'producer', percent: 25 } }];
  const outage = [
    {
      when: 'components.sink.received >= 3',
      for: '1200ms',
      together: [{ refuse: { component: 'producer' } }, { disconnect: { component: 'producer' } }],
    },
  ];

  it('that gives up on a nack has lost the event, and one that sends it again has not', async () => {
    const careless = await runProducer(false, nacks);
    expectLosses(careless, careless.lines('accepted'));
    expectVerdict(await runProducer(true, nacks), 'pass');
  });

  it('that is cut off is in doubt, and has lost what `accepted` lists and it never sent', async () => {
    expectDoubt(await runProducer(false, outage), 'accepted: ');
    const careless = await runProducer(false, outage, { accepted });
    expectLosses(careless, careless.lines('accepted'));
    expectVerdict(await runProducer(true, outage, { accepted }), 'pass');
  });
});
