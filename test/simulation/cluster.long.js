import { join } from 'node:path';
import { expect } from 'chai';
import { run } from '../support/cli.js';
import { clusterShop, expectLossAsWitnessed, witnessOf } from '../support/cluster.js';
import { freshBroker } from '../support/broker.js';

describe('a cluster of three', () => {
  it('loses what was published without confirms as its node was killed, and nothing else', async () => {
    // This installs RabbitMQ if need be.
    await freshBroker();
    const faults = [{ killNode: { connectedTo: 'billing' }, before: 'publish', for: '500ms' }];
    const shop = clusterShop({ billing: { flaw: 'no confirms' }, lifecycle: { within: '5s' }, faults });
    const { code, report, folder } = await run(shop, { broker: '' });
    expect(code).to.equal(1);
    expectLossAsWitnessed({ report, ...witnessOf(join(folder, 'out'), 300) }, 'publish never confirmed');
    const [failure, ...others] = report.cluster.failures;
    expect([failure.how, others]).to.deep.equal(['killed', []]);
    expect(failure.toMs).to.be.above(failure.fromMs + 500);
    expect(failure.consumingAgainMs.billing).to.be.above(0);
  });
});
