import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { pageOf } from '#dist/simulation/render/page.js';
import { graphOf } from '#dist/simulation/render/pictures.js';
import { runViewOf } from '#dist/simulation/render/run-view.js';
import { freshBroker } from '../support/broker.js';
import { startConsole, useBrowser } from '../support/browser.js';
import { eventsim, eventually, hops, scenarioFolder } from '../support/cli.js';
import { FatesShop } from '../support/fates.js';
import { folderWith, root } from '../support/files.js';
import { startRunningShop } from '../support/running.js';
import { billing, runShop, sales, shop } from '../support/stage.js';

const hostile = '<img src=x onerror=alert(1)>';

describe('the console, in Chromium', () => {
  const { open, served, defer } = useBrowser();

  it('kills a worker of the example, sees it leave and return, drops events on an edge, and traces one', async () => {
    const own = await served([
      'console',
      join(root, 'sut-example/correlation/live.yaml'),
      '--broker',
      await freshBroker(),
    ]);
    const { page, errors, press, within } = await open(own.address);
    await press('Heal everything');
    await press('Cov');
    await press('Inject');
    await within('Cov').getByText('down').waitFor();
    await within('Cov').getByText('up', { exact: true }).waitFor();
    await within('Log').getByLabel('Filter').fill('cov-1');
    expect(await within('Log').locator('td:last-child').allTextContents()).to.include.members([
      'Cov-1 has left',
      'Cov-1 is up',
    ]);

    await page.getByRole('button', { name: 'XStdDev to DevProd' }).press('Enter');
    await page.getByLabel('count', { exact: true }).fill('3');
    await press('Inject');
    const rows = within('Events').getByRole('row').filter({ hasText: 'XStdDev → DevProd' });
    await rows.nth(2).waitFor();
    await rows.first().getByRole('link').click();
    await page.getByRole('dialog').getByText('never happened').first().waitFor({ state: 'attached' });
    expect(await page.getByRole('dialog').textContent())
      .to.include('failed, on XStdDev → DevProd: drop')
      .and.include('withheld by drop');
    await page.keyboard.press('Escape');
    await page.getByLabel('Exchanges and queues').check();
    await within('Components').locator('text', { hasText: 'correlation.DevProd' }).waitFor();
    expect([await rows.count(), errors]).to.deep.equal([3, []]);

    expect((await own.stop()).code).to.equal(0);
    await page.getByText('Disconnected.').waitFor();
  });

  it("offers a user's own action in a running system, obeys no other origin, and saves a scenario that runs", async () => {
    const running = await startRunningShop({ EVENTSIM_FAULTS: 'on', EVENTSIM_LIFECYCLE_KEY: 'body.id' });
    defer(running.stop);
    const module = `export default { name: 'nibble', options: { at: { type: 'component', required: true }, bites: { type: 'integer', default: 2 } }, faults: ({ at, bites }) => [{ drop: { to: at, count: bites } }] };`;
    const cwd = folderWith({ 'own.mjs': module });
    const own = await served(['console', '--broker', running.url, '--actions', 'own.mjs'], { cwd });
    const { page, errors, press, within } = await open(own.address);
    await page.getByRole('button', { name: 'billing to sink' }).waitFor();
    await page.getByText('Nobody has said where events end').waitFor();
    const [{ id }] = await (await fetch(`${own.address}/api/systems`)).json();

    const elsewhere = createServer((_, response) => response.end('<title>other</title>')).listen(
      0,
      '127.0.0.1',
    );
    defer(() => elsewhere.close().closeAllConnections());
    await once(elsewhere, 'listening');
    const other = await open(`http://127.0.0.1:${elsewhere.address().port}`);
    const answer = other.page.waitForResponse(/faults/);
    await other.page.evaluate(
      (url) => fetch(url, { method: 'POST', mode: 'no-cors', body: 'drop: { to: sink }' }),
      `${own.address}/api/systems/${id}/faults`,
    );
    expect((await answer).status()).to.equal(403);

    await eventually(
      async () => (await (await fetch(`${own.address}/api/systems/${id}`)).json()).counts.unknown > 150,
    );
    await press('sink');
    expect(await page.locator('select[name=kind] option').allTextContents())
      .to.include('nibble')
      .and.not.include('exec');
    await page.selectOption('select[name=kind]', 'nibble');
    await page.getByLabel('bites').fill('4');
    await press('Inject');
    await within('Faults').getByText('used up, fired 4').waitFor();
    await within('Events').getByRole('link').nth(3).waitFor();
    expect((await within('Events').textContent()).match(/billing → sink.{0,3}drop/g)).to.have.length(4);
    const { seen, missing } = running.witness();
    expect(await within('Events').getByRole('link').allTextContents()).to.have.members(
      missing(Math.max(...seen)).map((n) => `order-${n}`),
    );
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByText('Save as a scenario').click(),
    ]);
    await download.saveAs(join(cwd, 'saved.yaml'));
    expect(errors).to.deep.equal([]);
    const { stdout, stderr } = await eventsim(['run', 'saved.yaml', '--json', '--broker', running.url], {
      cwd,
    });
    expect(stdout, stderr).not.to.equal('');
    expect(hops(JSON.parse(stdout).losses)).to.deep.equal([['billing', 'sink', 'drop', 4]]);
  });

  it("says that a sampling Tool's counts are a sample", async () => {
    const monitored = await FatesShop.start({ EVENTSIM_SAMPLE_ONE_IN: '2' });
    defer(() => monitored.stop());
    await monitored.tool({ more: ['--sample-one-in', '2'] });
    await Promise.all([monitored.work('shipping'), monitored.work('billing')]);
    await monitored.sell({ fine: 10 });
    const { page } = await open((await served(['console', '--broker', monitored.url])).address);
    await page.getByText('The Tool follows only one key in 2.').waitFor();
  });

  it("takes a monitored system's counts and losses from its Tool, also those from before it looked", async () => {
    const monitored = await FatesShop.start();
    defer(() => monitored.stop());
    const tool = await monitored.tool();
    await Promise.all([monitored.work('shipping'), monitored.work('billing')]);
    await monitored.sell({ fine: 4, held: 2, expires: 1 });
    await eventually(async () => (await tool.keys('lost')).length === 3, 60_000);

    const own = await served(['console', '--broker', monitored.url]);
    const { page, errors, within, lookUp } = await open(own.address);
    const rows = within('Events').getByRole('row');
    await rows.filter({ hasText: 'o-held-1' }).waitFor();
    await page.getByRole('link', { name: 'o-expires-0' }).click();
    await page.getByRole('dialog').getByText('failed, on billing → express: expired').waitFor();
    await page.keyboard.press('Escape');
    await lookUp('o-fine-1', 'start the console with --tool');
    expect(errors.shift()).to.include('404');
    const withTool = await open(
      (await served(['console', '--broker', monitored.url, '--tool', tool.address])).address,
    );
    await withTool.within('Events').getByRole('link', { name: 'o-held-1' }).waitFor();
    await withTool.lookUp('o-fine-1', /^succeeded/);
    writeFileSync(join(monitored.cwd, 'release'), '');
    await rows.filter({ hasText: 'o-held' }).first().waitFor({ state: 'detached' });
    const [{ id }] = await (await fetch(`${own.address}/api/systems`)).json();
    const counts = async () => (await (await fetch(`${own.address}/api/systems/${id}`)).json()).counts;
    await eventually(async () => (await counts()).succeeded === 6);
    expect(await counts()).to.deep.equal({
      succeeded: 6,
      open: 0,
      lost: 1,
      unknown: 0,
      areEndsGuessed: false,
    });
    expect(errors).to.deep.equal([]);
  });

  it('shows markup as text, live and in the report, which has the faults added by hand', async () => {
    const cwd = scenarioFolder(
      shop({
        name: `</script>${hostile}`,
        components: { billing: undefined, [hostile]: billing() },
        // The fault needs events to hit, so none is sent until the page is open.
        setup: 'until [ -f page-is-open ]; do sleep 0.1; done',
        workload: sales(1500, { template: { id: `${hostile}\${n}`, n: '${n}' } }),
      }),
    );
    const own = await served(
      ['run', 'scenario.yaml', '--console', '--out', 'out', '--broker', await freshBroker()],
      { cwd },
    );
    const live = await open(own.address);
    writeFileSync(join(cwd, 'page-is-open'), '');
    await live.press(hostile);
    await live.page.selectOption('select[name=kind]', 'drop');
    await live.page.getByLabel('count', { exact: true }).fill('2');
    await live.press('Inject');
    await live.within(hostile).waitFor();
    await eventually(() => own.output.stderr.includes('stays open'), 60_000);
    expect(await live.download('Save the faults that you injected')).to.include('count: 2');
    const report = await open(pathToFileURL(join(cwd, 'out/report.html')).href);
    expect(await report.within('Verdict').textContent(), own.output.stdout)
      .to.include(`fail </script>${hostile}`)
      .and.include('observed 2');
    await report.within('Lost').getByRole('link').first().click();
    await report.page
      .getByRole('dialog')
      .getByText(`never entered, on workload → ${hostile}: drop`)
      .waitFor();
    expect(await report.page.locator('.edge.lost, .edge.fault').getAttribute('aria-label')).to.equal(
      `workload to ${hostile}`,
    );
    for (const { page, errors } of [live, report])
      expect([await page.locator('img').count(), errors]).to.deep.equal([0, []]);
    expect((await own.stop()).code).to.equal(1);
  });

  it('lists copied runs by when they ended, sets two side by side, and finds one of 200 components', async () => {
    const runs = folderWith();
    const broken = await runShop({
      name: 'broken',
      workload: sales(20),
      faults: [{ drop: { to: 'sink', count: 1 } }],
    });
    cpSync(join((await runShop({ name: 'whole', workload: sales(20) })).folder, 'out'), join(runs, 'b'), {
      recursive: true,
    });
    cpSync(join(broken.folder, 'out'), join(runs, 'a'), { recursive: true });
    const { page, errors, press, within } = await open((await served(['console', '--runs', runs])).address);
    await page.getByText('No system is running').waitFor();
    await page.getByRole('link', { name: 'Runs' }).first().click();
    for (const name of ['broken', 'whole']) await page.getByLabel(`Pick ${name}`).check();
    await page.reload();
    await press('Compare two');
    await within('What differs')
      .getByRole('columnheader', { name: /^whole, / })
      .waitFor();
    expect(await within('What differs').getByRole('columnheader').nth(1).textContent()).to.match(/^broken, /);
    await eventually(async () => (await page.title()) === 'Compare broken with whole · EventSim');
    expect(await within('What differs').getByRole('row').nth(1).textContent()).to.equal('verdictfailpass');
    await within('Verdict').nth(1).waitFor();
    await page.goBack();
    expect(await page.getByLabel('Pick whole').isChecked()).to.equal(true);

    const names = Array.from({ length: 200 }, (_, n) => `service-${n}`);
    const edges = names.slice(1).flatMap((to, n) =>
      [n >> 1, n >> 2].map((from) => ({
        from: names[from],
        to,
        queue: `${to}-${from}`,
        exchange: '',
        traffic: 1,
        depth: null,
      })),
    );
    const graph = graphOf({
      isLive: false,
      nodes: names.map((name) => ({ name })),
      edges,
      dependencies: [],
      losses: [],
      faults: [],
    });
    writeFileSync(
      join(runs, 'large.html'),
      pageOf(
        { run: { ...(await runViewOf(broken.report)), graph }, omissions: { keys: 0, traces: 0 } },
        { events: { events: [], leftOut: {} } },
      ),
    );
    const large = await open(pathToFileURL(join(runs, 'large.html')).href);
    await large.page.getByLabel('Find a component').fill('service-177');
    await eventually(
      async () =>
        (await large.page.getByRole('img', { name: 'service-177', exact: true }).boundingBox()).width > 120,
    );
    expect([...errors, ...large.errors]).to.deep.equal([]);
  });
});

describe('the console, with a token', () => {
  it('serves nothing without it, and refuses to leave loopback with none', async () => {
    const { code, stderr } = await eventsim(['console', '--host', '0.0.0.0'], { cwd: folderWith() });
    expect([code, stderr.includes('EVENTSIM_TOKEN')]).to.deep.equal([2, true]);
    const own = await startConsole(['console'], { env: { EVENTSIM_TOKEN: 'abcdefghijklmnop' } });
    const statuses = (headers) =>
      Promise.all(
        ['/', '/metrics', '/healthz', '/api/runs', '/nothing'].map(
          async (path) => (await fetch(own.address + path, { headers })).status,
        ),
      );
    const seen = [await statuses({}), await statuses({ authorization: 'Bearer abcdefghijklmnop' })];
    await own.stop();
    expect(seen).to.deep.equal([
      [401, 401, 401, 401, 401],
      [200, 200, 200, 200, 404],
    ]);
  });
});
