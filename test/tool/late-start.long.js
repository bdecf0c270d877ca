import { expect } from 'chai';
import { withChannel } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { startRunningShop } from '../support/running.js';
import { numbers } from '../support/stage.js';
import { endingAt, startTool } from '../support/tool.js';

describe('a Tool that starts after the application', () => {
  let shop, tool;
  afterEach(() => Promise.all([shop?.stop(), tool?.stop()]));

  it('counts as lost exactly the later events that the sink never saw', async () => {
    // Billing swallows every event whose number is a multiple of a million, which the shop's own never are.
    shop = await startRunningShop({}, { billing: { every: 1_000_000, does: 'swallow' } });
    tool = await startTool(shop.url, { args: endingAt('sink', { name: 'shop' }) });
    const counts = async () => (await tool.call('GET', '/snapshot')).body.systems[0]?.lifecycles;
    await eventually(async () => (await counts())?.succeeded > 200);
    expect(await tool.metrics()).to.match(/eventsim_missing_observations{.*} [1-9]/);

    const sent = numbers(2, 21).map((n) => n * 500_000);
    await withChannel(shop.url, (channel) => {
      for (const n of sent) channel.sendToQueue('in', Buffer.from(JSON.stringify({ id: `order-${n}`, n })));
      return channel.waitForConfirms();
    });
    await eventually(async () => /eventsim_lifecycles_total{.*"failed".*} 10\n/.test(await tool.metrics()));
    await eventually(() => shop.witness().seen.includes(sent.at(-1)));
    const { seen } = shop.witness();
    expect(sent.filter((n) => !seen.includes(n))).to.have.length(10);
    expect(await counts()).to.include({ lost: 10 });
  });
});
