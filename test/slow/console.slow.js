import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { useBrowser } from '../support/browser.js';
import { root } from '../support/files.js';
import { clusterShop } from '../support/cluster.js';
import { scenarioFolder } from '../support/cli.js';

describe('the console, in Chromium', () => {
  const { open, served } = useBrowser();

  it("shows a cluster's nodes, and kills the one that leads a queue", async () => {
    const own = await served(['console', 'scenario.yaml'], { cwd: scenarioFolder(clusterShop()) });
    const { page, errors, within, inject } = await open(own.address);
    const leader = within('Cluster').getByRole('row').filter({ hasText: 'out' });
    await leader.waitFor({ timeout: 200_000 });
    const name = await leader.getByRole('button').textContent();
    await leader.getByRole('button').click();
    await within(name).waitFor();
    expect(await page.locator('select[name=kind] option').allTextContents())
      .to.include('partition')
      .and.not.include('drop');
    await inject('killNode');
    await within('Cluster').getByRole('row').filter({ hasText: name }).getByText('killed').waitFor();
    await leader.filter({ hasNotText: name }).waitFor();
    expect(errors).to.deep.equal([]);
  });

  it('shows dependencies, fails a commit to one, and has the commits in a trace', async () => {
    const own = await served([
      'console',
      join(root, 'sut-example/orders-service/shop.yaml'),
      '--broker',
      await freshBroker(),
    ]);
    const { page, within, inject, lookUp } = await open(own.address);
    await page.getByRole('button', { name: 'shipping to db' }).press('Enter', { timeout: 200_000 });
    await within('shipping → db').waitFor();
    await inject('failCall', { count: '2' });
    await within('Faults').getByText('used up, fired 2').waitFor();
    expect(await lookUp('order-1', /^succeeded/))
      .to.include('db: INSERT shipments')
      .and.include('committed');
  });
});
