// A kill at a step must leave the broker and the store exactly as they were at that step.
import { expect } from 'chai';
import { billing, runShop, sales, sink } from '../support/stage.js';
import { expectAsStored, inNode, runWithStore, usePostgres } from '../support/stores.js';

describe('a worker that stores and then acks, with no inbox', () => {
  const store = usePostgres();
  for (const [kind, aim, doubled, adapter = 'proxy'] of [
    ['kill', { before: 'commit' }, 0],
    ['kill', { after: 'commit' }, 1],
    ['kill', { before: 'ack' }, 1],
    ['kill', { after: 'ack' }, 0],
    ['kill', { after: 'commit' }, 1, 'node'],
    ['kill', { before: 'ack' }, 1, 'node'],
    ['disconnect', { before: 'request' }, 0],
    ['disconnect', { before: 'ack' }, 1],
    ['disconnect', { before: 'deliver' }, 0],
  ]) {
    it(`ships ${doubled ? 'one order twice' : 'each order once'} with ${kind} ${Object.entries(aim)[0].join(' ')} and adapter ${adapter}`, async () => {
      const result = await runWithStore(store.url, {
        components: { shipping: inNode('repeats', { adapter }) },
        faults: [{ [kind]: { component: 'shipping', ...aim } }],
      });
      expect(expectAsStored(result, await store.shipped())).to.deep.equal({ lost: 0, doubled });
      expect(result.report.faults[0].fired).to.equal(1);
    });
  }
});

describe('a relay that publishes, waits for the confirm and then acks', () => {
  for (const [aim, repeats, adapter] of [
    [{ before: 'publish' }, 0, 'proxy'],
    [{ before: 'confirm' }, 1, 'proxy'],
    [{ before: 'publish' }, 0, 'node'],
    [{ after: 'confirm' }, 1, 'node'],
  ]) {
    it(`sends ${repeats} events twice if it is killed ${Object.entries(aim)[0].join(' ')}, with adapter ${adapter}`, async () => {
      const { report, seen, missing } = await runShop({
        components: { billing: billing({ prefetch: 1 }, { adapter, restart: '100ms' }), sink: sink() },
        workload: sales(20),
        faults: [{ kill: { component: 'billing', ...aim } }],
      });
      expect([report.verdict, missing(20), seen.length - 20]).to.deep.equal(['pass', [], repeats]);
      expect(report.lifecycles.duplicated).to.equal(repeats);
    });
  }
});
