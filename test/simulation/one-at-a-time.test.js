import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { run } from '../support/cli.js';
import { root } from '../support/files.js';

describe('a worker that is safe only because its prefetch is 1', () => {
  for (const adapter of ['proxy', 'node']) {
    it(`books each order once under duplicates, with adapter: ${adapter}`, async () => {
      const command = `node "${join(root, 'sut-example/bugs/check-then-act.js')}"`;
      const { code, report, folder } = await run({
        components: { shipping: { command, adapter } },
        workload: { template: { orderId: 'order-${n}' }, count: 10, to: { queue: 'shipments' } },
        lifecycle: {
          key: 'body.orderId',
          endsAt: ['shipping'],
          effects: 'ls "$EVENTSIM_SCRATCH" | cut -d . -f 1',
        },
        faults: [{ duplicate: { to: 'shipping', count: 4 } }],
      });
      expect([code, readdirSync(join(folder, 'out/scratch')).length]).to.deep.equal([0, 10]);
      expect([report.components.shipping.received, report.effects.harmless]).to.deep.equal([14, 4]);
    });
  }
});
