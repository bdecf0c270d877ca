import { expect } from 'chai';
import { loadSettings } from '#dist/runtime/settings.js';
import { startPrivateNode } from '#dist/simulation/testbed/broker/private-node.js';
import { findInstallation } from '#dist/simulation/testbed/broker/provide.js';
import { freshBroker, sharedSupervisor } from '../support/broker.js';
import { careless, findingOf, runSix } from '../support/careless.js';

describe("a consumer that outlasts the broker's consumer_timeout", () => {
  let broker;
  after(() => broker?.stop());

  it("is named with the broker's words", async () => {
    // This installs RabbitMQ if need be.
    await freshBroker();
    const installation = findInstallation(loadSettings().cacheDir);
    const settings = ['{consumer_timeout, 500}', '{channel_tick_interval, 100}'];
    broker = await startPrivateNode(installation, sharedSupervisor(), new AbortController().signal, {
      settings,
    });
    const { report, witness } = await runSix(
      { sink: careless('sits_on_it') },
      { lifecycle: { within: '2s' }, options: { broker: await broker.freshVhost('impatient') } },
    );
    const words = 'timed out. Timeout value used: 500 ms';
    expect(report.lifecycles.lost + report.lifecycles.unknown).to.equal(6 - witness.length);
    expect(report.losses[0].detail).to.include(words);
    expect(findingOf(report, 'closed by the broker').evidence).to.include(words);
  });
});
