import { expect } from 'chai';
import { MonitoredShop } from '../support/live-ledger.js';
import { monitored } from '../support/sampled-run.js';
import { healthySystems, storyOf, systems } from '../support/short-events.js';
import { at, rulesWith } from '../support/story.js';

const orders = (count) => Array.from({ length: count }, (_, n) => `order-${n}`);
const closedBy = (story) => monitored(story, { oneIn: 1 }).ledger.closed;

describe('the first events that a Tool counts', () => {
  for (const [name, system] of Object.entries(systems))
    for (const count of [5, 300])
      it(`are judged by the ${count} events after them as by those before, if ${name}`, () => {
        const early = closedBy(storyOf(system, ['short', ...orders(count)], 'short'));
        const late = closedBy(storyOf(system, [...orders(count), 'short'], 'short'));
        expect(early.kept.get('short').outcome).to.deep.equal(late.kept.get('short').outcome);
        expect(early.counts.standing).to.include({ emitted: count + 1, succeeded: count });
      });

  for (const [name, system] of Object.entries(healthySystems))
    it(`stay successes, if ${name}`, () => {
      expect(closedBy(storyOf(system, orders(300))).counts.standing.succeeded).to.equal(300);
    });

  it('stay successes when the scenario comes to have another end', () => {
    const shop = new MonitoredShop();
    expect(shop.until(60_000).succeeded).to.equal(1);
    const mail = shop.story.start('mail', 'letters');
    shop.tool.rules = rulesWith({ withinMs: 30_000, sources: null, endsAt: [[at('sink')], [at('mail')]] });
    const [toSink, toMail] = shop.billing.handle(shop.story.emit('second'), 'out', 'letters');
    shop.sink.handle(toSink);
    mail.handle(toMail);
    expect(shop.until(120_000)).to.include({ emitted: 2, succeeded: 2 });
  });
});
