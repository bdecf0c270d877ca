import { expect } from 'chai';
import fc from 'fast-check';
import { answer } from '#dist/tool/model/lifecycles/questions.js';
import { history, MonitoredShop } from '../support/live-ledger.js';

const keysOf = ({ items }) => items.map(({ view }) => view.key);
const shopKeeping = (limits) =>
  new MonitoredShop({ rules: { withinMs: 3000 }, retentionMs: 3000, history: { ...history, ...limits } });
const ask = (shop, key) => answer({ ledger: shop.tool, alive: [] }, { key });

describe('the lifecycles that the Tool keeps by name', () => {
  it('have their steps, whether they are open, lost or succeeded', () => {
    const shop = shopKeeping();
    shop.hold('lost');
    shop.until(1000);
    expect(shop.lookUp('lost')).to.include({ outcome: 'unknown', countedAt: null });
    shop.until(10_000);
    shop.restartTool();
    const { steps, ...rest } = shop.lookUp('lost');
    expect(steps.map(({ component, route, facts }) => [component, route, ...facts])).to.deep.equal([
      ['workload', 'queue in', 'confirmed'],
      ['billing', 'queue in', 'acked'],
    ]);
    expect(rest).to.deep.include({
      outcome: 'failed',
      neverHappened: [{ from: 'billing', to: 'sink' }],
      unmet: ['sink'],
    });
    expect(shop.lookUp('first').steps).to.have.length(4);
    expect(ask(shop, 'other')).to.deep.equal({
      lifecycle: null,
      wasCounted: false,
      forgotten: 0,
      forgottenLosses: 0,
    });
  });

  it('keep their losses through a flood of successes and doubts, and say what has gone', () => {
    const shop = shopKeeping({ lifecycles: 5, ordinary: 3 });
    shop.hold('lost');
    shop.queues.in = { depth: 9 };
    for (let n = 0; n < 9; n++) {
      shop.pass(`fine-${n}`);
      shop.story.emit(`stuck-${n}`);
    }
    shop.until(20_000);
    expect(shop.list({ outcome: ['lost'] })).to.include({ forgotten: 0 });
    expect(keysOf(shop.list({ outcome: ['lost'] }))).to.deep.equal(['lost']);
    expect(
      [shop.list({ outcome: ['stuck'] }), shop.list({ outcome: ['succeeded'] })].map(
        ({ items, forgotten }) => [items.length, forgotten],
      ),
    ).to.deep.equal([
      [5, 4],
      [3, 7],
    ]);
    expect(ask(shop, 'first')).to.include({
      lifecycle: null,
      wasCounted: true,
      forgotten: 11,
      forgottenLosses: 0,
    });
    expect([...shop.tool.store.saveLifecycles(100)].flatMap(({ sizes }) => sizes)).to.have.length(9);
  });

  it('go when they are too old', () => {
    const shop = shopKeeping({ ageMs: 60_000 });
    shop.hold('old');
    shop.until(50_000);
    shop.hold('new');
    expect(shop.until(70_000)).to.include({ lost: 2 });
    expect(keysOf(shop.list({}))).to.deep.equal(['new']);
    expect(ask(shop, 'old')).to.include({ wasCounted: true, forgottenLosses: 1 });
    expect(
      [0, 10_000, 60_000].map((sinceMs) => shop.list({ outcome: ['lost'], sinceMs }).forgotten),
    ).to.deep.equal([1, 1, 0]);
  });

  it('come in pages that have each match once, whatever their size', () => {
    const fates = fc.array(fc.constantFrom('fine', 'swallowed', 'dropped', 'wait'), { maxLength: 40 });
    const filters = fc.constantFrom(
      [{}, ['fine', 'swallowed', 'dropped']],
      [{ outcome: ['lost'] }, ['swallowed', 'dropped']],
      [{ outcome: ['failed', 'succeeded'], to: 'sink' }, ['dropped']],
      [{ cause: 'acked with nothing sent', from: 'billing' }, ['swallowed']],
    );
    const property = fc.property(
      fates,
      filters,
      fc.integer({ min: 1, max: 7 }),
      (all, [filter, wanted], limit) => {
        const shop = shopKeeping();
        for (const [n, fate] of all.entries()) {
          if (fate === 'wait') shop.until(shop.nowMs + 1000);
          if (fate === 'fine') shop.pass(`${n}`);
          if (fate === 'swallowed') shop.hold(`${n}`);
          if (fate === 'dropped') shop.sink.miss(shop.billing.handle(shop.story.emit(`${n}`), 'out'));
        }
        shop.until(shop.nowMs + 10_000);
        const listed = [];
        for (let after = ''; after !== undefined;) {
          const { items } = shop.list({ ...filter, limit, after });
          listed.push(...keysOf({ items: items.slice(0, limit) }));
          after = items.length > limit ? items[limit - 1].cursor : undefined;
        }
        const expected = all.flatMap((fate, n) => (wanted.includes(fate) ? `${n}` : []));
        expect(listed.filter((key) => key !== 'first'))
          .to.have.members(expected)
          .and.length(expected.length);
      },
    );
    fc.assert(property, { seed: 17, numRuns: 100 });
  });
});
