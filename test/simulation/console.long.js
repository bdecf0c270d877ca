import { EventEmitter } from 'node:events';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { Live } from '#dist/simulation/console/live.js';
import { pageOf } from '#dist/simulation/render/page.js';
import { graphOf } from '#dist/simulation/render/pictures.js';
import { runViewOf } from '#dist/simulation/render/run-view.js';
import { freshBroker } from '../support/broker.js';
import { launchBrowser, pageAt, startConsole } from '../support/browser.js';
import { eventsim, eventually, hops, scenarioFolder } from '../support/cli.js';
import { FatesShop } from '../support/fates.js';
import { folderWith, root } from '../support/files.js';
import { startRunningShop } from '../support/running.js';
import { billing, runShop, sales, shop } from '../support/stage.js';
import { rulesWith } from '../support/story.js';
import { startTool } from '../support/tool.js';

const hostile = '<img src=x onerror=alert(1)>';

describe('the console, in Chromium', () => {
  let browser, closers;
  const served = async (...args) => {
    const own = await startConsole(...args);
    closers.push(own.stop);
    return own;
  };
  before(async () => (browser = await launchBrowser()));
  beforeEach(() => (closers = []));
  afterEach(async () => {
    for (const context of browser.contexts()) await context.close();
    for (const close of closers.reverse()) await close();
  });
  after(() => browser?.close());

  it('kills a worker of the example, sees it leave and return, drops events on an edge, and traces one', async () => {
    const own = await served([
      'console',
      join(root, 'sut-example/correlation/live.yaml'),
      '--broker',
      await freshBroker(),
    ]);
    const { page, errors, press, within } = await pageAt(browser, own.address);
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
    const rows = within('Lost lifecycles').getByRole('row').filter({ hasText: 'XStdDev → DevProd' });
    await rows.nth(2).waitFor();
    await rows.first().getByRole('button').click();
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
    closers.push(running.stop);
    const module = `export default { name: 'nibble', options: { at: { type: 'component', required: true }, bites: { type: 'integer', default: 2 } }, faults: ({ at, bites }) => [{ drop: { to: at, count: bites } }] };`;
    const cwd = folderWith({ 'own.mjs': module });
    const own = await served(['console', '--broker', running.url, '--actions', 'own.mjs'], { cwd });
    const { page, errors, press, within } = await pageAt(browser, own.address);
    await page.getByRole('button', { name: 'billing to sink' }).waitFor();
    await page.getByText('Nobody has said where events end').waitFor();
    const [{ id }] = await (await fetch(`${own.address}/api/systems`)).json();

    const elsewhere = createServer((_, response) => response.end('<title>other</title>')).listen(
      0,
      '127.0.0.1',
    );
    closers.push(() => elsewhere.close().closeAllConnections());
    await once(elsewhere, 'listening');
    const other = await pageAt(browser, `http://127.0.0.1:${elsewhere.address().port}`);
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
    await within('Faults').getByText('active, fired 4').waitFor();
    await within('Lost lifecycles').getByRole('button').nth(3).waitFor();
    expect((await within('Lost lifecycles').textContent()).match(/billing → sink.{0,3}drop/g)).to.have.length(
      4,
    );
    const { seen, missing } = running.witness();
    expect(await within('Lost lifecycles').getByRole('button').allTextContents()).to.have.members(
      missing(Math.max(...seen)).map((n) => `order-${n}`),
    );
    await page.getByRole('button', { name: /^Stop/ }).click();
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

  it("takes a monitored system's counts and losses from its Tool, also those from before it looked", async () => {
    const monitored = await FatesShop.start();
    closers.push(() => monitored.stop());
    const tool = await monitored.tool();
    await Promise.all([monitored.work('shipping'), monitored.work('billing')]);
    await monitored.sell({ fine: 4, held: 2, expires: 1 });
    await eventually(async () => (await tool.keys('lost')).length === 3, 60_000);

    const own = await served(['console', '--broker', monitored.url]);
    const { page, errors, press, within } = await pageAt(browser, own.address);
    const rows = within('Lost lifecycles').getByRole('row');
    await rows.filter({ hasText: 'o-held-1' }).waitFor();
    await press('o-expires-0');
    await page.getByRole('dialog').getByText('failed, on billing → express: expired').waitFor();
    await page.keyboard.press('Escape');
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
    const live = await pageAt(browser, own.address);
    writeFileSync(join(cwd, 'page-is-open'), '');
    await live.press(hostile);
    await live.page.selectOption('select[name=kind]', 'drop');
    await live.page.getByLabel('count', { exact: true }).fill('2');
    await live.press('Inject');
    await live.within(hostile).waitFor();
    await eventually(() => own.output.stderr.includes('stays open'), 60_000);
    const report = await pageAt(browser, pathToFileURL(join(cwd, 'out/report.html')).href);
    expect(await report.within('Verdict').textContent(), own.output.stdout)
      .to.include(`fail </script>${hostile}`)
      .and.include('observed 2');
    await report.within('Lost').getByRole('button').first().click();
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

  it('lists past runs, sets two side by side, and finds one of 200 components', async () => {
    const runs = folderWith();
    const broken = await runShop({
      name: 'broken',
      workload: sales(20),
      faults: [{ drop: { to: 'sink', count: 1 } }],
    });
    cpSync(join(broken.folder, 'out'), join(runs, 'a'), { recursive: true });
    cpSync(join((await runShop({ name: 'whole', workload: sales(20) })).folder, 'out'), join(runs, 'b'), {
      recursive: true,
    });
    const { page, errors, press, within } = await pageAt(
      browser,
      (await served(['console', '--runs', runs])).address,
    );
    await page.getByText('No system is running').waitFor();
    await page.getByRole('link', { name: 'Runs' }).first().click();
    for (const name of ['broken', 'whole']) await page.getByLabel(`Pick ${name}`).check();
    await press('Compare two');
    expect(await within('What differs').getByRole('row').nth(1).textContent()).to.equal('verdictfailpass');
    await within('Verdict').nth(1).waitFor();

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
    writeFileSync(join(runs, 'large.html'), pageOf({ ...(await runViewOf(broken.report)), graph }));
    const large = await pageAt(browser, pathToFileURL(join(runs, 'large.html')).href);
    await large.page.getByLabel('Find a component').fill('service-177');
    await eventually(
      async () =>
        (await large.page.getByRole('img', { name: 'service-177', exact: true }).boundingBox()).width > 120,
    );
    expect([...errors, ...large.errors]).to.deep.equal([]);
  });

  it('checks a metamodel as it is typed, saves it in the Tool, and downloads its package', async () => {
    const tool = await startTool(await freshBroker());
    closers.push(() => tool.stop());
    const { page, errors, press, within } = await pageAt(
      browser,
      `${(await served(['console', '--tool', tool.address])).address}/#metamodels`,
    );
    await page.getByLabel('Source').fill('name: fleet\nclasses:\n  Van:\n    attributes: { load: dubble }');
    await page.getByText('Line 4: Van.load: Unknown type "dubble". Did you mean "double"?').waitFor();
    await page.getByLabel('Source').fill('name: fleet\nclasses:\n  Van:\n    attributes: { load: double }');
    await within('Diagram').getByText('load: double').waitFor();
    await press('Save version');
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByText('Download package').click(),
    ]);
    const direct = await (await fetch(`${tool.address}/metamodels/fleet/1/package`)).arrayBuffer();
    expect([readFileSync(await download.path()), errors]).to.deep.equal([Buffer.from(direct), []]);
  });
});

describe("the console's count of firings", () => {
  it("goes by deaths for a kill, and not for a user's action with such a name", () => {
    const monitor = new EventEmitter();
    const fleet = { deaths: [{ fault: 'kill#1' }, { fault: 'kill#1.2' }, { fault: null }] };
    const live = new Live({
      testbed: { constraints: [], rules: rulesWith(), monitor, system: { fleet } },
      sampler: new EventEmitter(),
      watch: { tracker: { on() {} } },
    });
    expect([
      live.firedBy({ id: 'kill#1', kind: 'kill', fired: 0 }),
      live.firedBy({ id: 'stopDatabase#2', kind: 'stopDatabase', fired: 1 }),
    ]).to.deep.equal([2, 1]);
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
