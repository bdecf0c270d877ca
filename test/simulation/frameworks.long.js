import { expect } from 'chai';
import { parse } from 'yaml';
import { run } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { blocks } from '../support/manual.js';
import { pathWithPython } from '../support/python.js';

const chain = parse(blocks.get('docs/guides/other-pipelines.md yaml 2')).lifecycle;

function expectExact({ report, keys, witness }, emitted) {
  expect(report.lifecycles).to.include({ emitted, unknown: 0 });
  expect(keys('succeeded')).to.have.members([...new Set(witness)]);
  expect(report.faults.every(({ fired }) => fired > 0)).to.equal(true);
  expect(report.losses.filter(({ cause }) => cause !== 'kill' && cause !== 'disconnect')).to.deep.equal([]);
}

describe('frameworks, unchanged, across a kill and a disconnect', () => {
  function celery(acks) {
    const env = { PATH: pathWithPython(), PYTHONPATH: fixture(''), PYTHONDONTWRITEBYTECODE: 1, ACKS: acks };
    const command =
      'python3 -m celery -A celery_shop worker --concurrency 2 --without-mingle --loglevel info';
    return run({
      components: {
        shop: { command: 'python3 -m celery_shop', job: true, env },
        worker: { command, env, acks, restart: '100ms', ready: { log: 'ready.' } },
      },
      lifecycle: { ...chain, effects: 'cat witness.txt', within: '8s' },
      faults: [
        { kill: { component: 'worker', after: 'ack' } },
        { disconnect: { component: 'worker', after: 'deliver', nth: 120 } },
      ],
    });
  }

  it('Celery loses tasks with its default early ack, and the count is the witness’s', async () => {
    const result = await celery('early');
    expectExact(result, 100);
    expect(result.report.lifecycles.lost).to.be.at.least(1);
    expect(result.report.untracked).to.be.above(0);
  });

  it('Celery loses none with late acks and confirms', async () => {
    const result = await celery('late');
    expectExact(result, 100);
    // Its task is not idempotent, so one that comes again after the kill is shipped twice.
    const twice = new Set(result.witness.filter((id, index, all) => all.indexOf(id) < index));
    expect(result.report.lifecycles.lost).to.equal(0);
    expect([result.report.effects.doubled, result.code]).to.deep.equal([twice.size, twice.size > 0 ? 1 : 0]);
  });

  it('amqp-connection-manager with direct reply-to loses the calls that got no answer', async () => {
    const command = `node "${fixture('managed-rpc.js')}"`;
    const result = await run({
      components: {
        client: { command: `${command} client`, job: true },
        server: { command: `${command} server`, restart: '100ms' },
      },
      lifecycle: {
        key: 'properties.correlationId',
        endsAt: ['client'],
        effects: 'cat witness.txt',
        within: '2s',
      },
      faults: [
        { kill: { component: 'server', after: 'ack' }, at: '1s' },
        { disconnect: { component: 'client', after: 'publish', nth: 150 } },
      ],
    });
    expectExact(result, 200);
    expect(result.report.losses.map(({ cause }) => cause)).to.include.members(['kill', 'disconnect']);
  });
});
