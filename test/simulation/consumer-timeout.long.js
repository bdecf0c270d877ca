import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { careless, findingOf, runSix } from '../support/careless.js';

describe("a consumer that outlasts the broker's consumer_timeout", () => {
  it("is named with the broker's words", async () => {
    // This installs RabbitMQ if need be.
    await freshBroker();
    const { report, witness } = await runSix(
      { sink: careless('sits_on_it') },
      {
        system: { broker: { settings: { consumer_timeout: '500ms' } } },
        lifecycle: { within: '2s' },
        options: { broker: '' },
      },
    );
    const words = 'timed out. Timeout value used: 500 ms';
    expect(report.lifecycles.lost + report.lifecycles.unknown).to.equal(6 - witness.length);
    expect(report.losses[0].detail).to.include(words);
    expect(findingOf(report, 'closed by the broker').evidence).to.include(words);
  });
});
