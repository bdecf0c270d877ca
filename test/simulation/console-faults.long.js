import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { useBrowser } from '../support/browser.js';
import { eventsim, eventually, scenarioFolder } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { numbers, sales, shop, witnessIn } from '../support/stage.js';

/** The pairs of labels and boxes in the graph that cover each other. A component's own badges sit on its border. */
const overlapsIn = (page) =>
  page.evaluate(() => {
    const shapes = [...document.querySelectorAll('.canvas :is(.pill, .rate, .node > rect, .stop rect)')];
    const boxes = shapes.map((shape) => ({ shape, box: shape.getBoundingClientRect() }));
    const covers = (a, b) =>
      Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
      Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    const isOwnBox = (a, b) => a.tagName === 'rect' && a.parentNode === b.parentNode;
    return boxes.flatMap((a, index) =>
      boxes
        .slice(index + 1)
        .filter((b) => covers(a.box, b.box) && !isOwnBox(a.shape, b.shape))
        .map((b) => `${a.shape.parentNode.textContent} and ${b.shape.parentNode.textContent}`),
    );
  });

describe("the console's faults, in Chromium", () => {
  const { open, served } = useBrowser();
  async function liveShop(changes, viewport) {
    const cwd = scenarioFolder(shop({ workload: sales(100, { rate: '40/s' }), ...changes }));
    const broker = await freshBroker();
    const own = await served(['console', 'scenario.yaml', '--broker', broker], { cwd });
    return { ...(await open(own.address, viewport)), own, cwd, broker };
  }

  it('injects once on a double click, shows the fault as used up, and keeps its losses listed among doubts', async () => {
    const { page, press, within, tile, inject, lookUp, download, cwd, own } = await liveShop();
    const edge = page.getByRole('button', { name: 'billing to sink' });
    await edge.press('Enter');
    await page.getByLabel('count', { exact: true }).fill('10');
    await page.getByRole('button', { name: 'Inject' }).dblclick();
    await within('Faults').getByText('used up, fired 10').waitFor();
    await tile('Lost').getByText('10').waitFor();
    expect(await within('Faults').getByRole('listitem').count()).to.equal(1);
    expect((await edge.locator('text').allTextContents()).join()).to.match(/^[\d.]+\/s,10 lost$/);
    const [{ id }] = await (await fetch(`${own.address}/api/systems`)).json();
    const { marks } = await (await fetch(`${own.address}/api/systems/${id}`)).json();
    expect(marks.map(({ toMs }) => typeof toMs)).to.deep.equal(['number']);

    await press('sink');
    await inject('pause');
    await eventually(async () => Number(await tile('Unknown').textContent()) > 210, 60_000);
    await press('Heal everything');
    await within('Events').getByLabel('State').selectOption('lost');
    await eventually(async () => (await tile('Unknown').textContent()) === '0');
    const { seen, missing } = witnessIn(cwd);
    const lost = missing(Math.max(...seen)).map((n) => `order-${n}`);
    expect(JSON.parse(await download('Download JSON')).map(({ key }) => key))
      .to.have.members(lost)
      .and.have.length(10);
    await lookUp(lost[0], 'failed, on billing → sink: drop');
    await lookUp(`order-${seen.at(-1)}`, /^succeeded/);
    await lookUp('no/such?key', 'No such event');
  });

  it('says in plain words what is wrong with a field, and injects nothing', async () => {
    const { page, press, within, inject } = await liveShop();
    const wrong = [
      ['drop', { count: 'abc' }, 'count: It must be a number.'],
      ['drop', { count: '1.5' }, 'count: It must be a whole number.'],
      ['drop', { count: '', instance: '-1' }, 'instance: It must be at least 1.'],
      ['drop', { instance: 'banana' }, 'instance: sink has no instance "banana". There is "sink-1".'],
      ['drop', { instance: '2' }, 'instance: sink has no instance "2". There is "sink-1".'],
      ['drop', { instance: '', queue: 'oud' }, 'queue: There is no queue "oud". Did you mean "out"?'],
      ['drop', { queue: '', everyNth: '0' }, 'everyNth: It must be at least 1.'],
      ['corrupt', { field: 'n', value: '{ a' }, 'value: Write it as YAML or JSON'],
    ];
    await page.getByRole('button', { name: 'billing to sink' }).press('Enter');
    for (const [kind, fields, message] of wrong) {
      await inject(kind, fields);
      await page.getByRole('alert').getByText(message).waitFor();
    }
    await page.selectOption('select[name=kind]', 'drop');
    await page.getByLabel('everyNth').fill('x');
    await page.getByText('More options').click();
    await press('Inject');
    await page.locator('[name=options-everyNth][aria-invalid=true]').waitFor();
    expect(await within('Faults').getByRole('listitem').count()).to.equal(0);

    await press('workload');
    await within('workload').waitFor();
    expect(await page.locator('select[name=kind] option').allTextContents())
      .to.include('drop')
      .and.not.include.members(['kill'])
      .and.not.include('killNode');
  });

  it('saves faults with the ends that they had, so that the replay loses about as much', async () => {
    const { page, press, within, inject, download, cwd, own, broker } = await liveShop();
    await page.getByRole('button', { name: 'billing to sink' }).press('Enter');
    await inject('drop', { every: '30s' });
    await within('Faults')
      .getByText(/fired [4-9]\d/)
      .waitFor();
    await page.getByRole('button', { name: /^Stop drop/ }).click();
    const fired = Number(
      /\d+/.exec(
        await within('Faults')
          .getByText(/^over, fired/)
          .textContent(),
      )[0],
    );
    await press('sink');
    await inject('slow', { by: '1ms', for: '8s' });
    await within('Faults').getByText('active').waitFor();
    const saved = await download('Save as a scenario');
    expect(parse(saved).faults[1].for).to.equal('8s');
    await own.stop();

    writeFileSync(join(cwd, 'saved.yaml'), saved);
    const { stdout, stderr } = await eventsim(['run', 'saved.yaml', '--json', '--broker', broker], { cwd });
    expect(stdout, stderr).not.to.equal('');
    // With no end, the drop would go on for ten seconds more, and take 400 events.
    expect(JSON.parse(stdout).lifecycles.lost).to.be.closeTo(fired, 40);
  });

  it("saves its faults on one clock with the scenario's own, and leaves out one that never started", async () => {
    const faults = [
      { drop: { to: 'sink' }, at: '3s' },
      { kill: { component: 'billing' }, at: '10min' },
    ];
    const { press, within, inject, download } = await liveShop({ faults });
    await within('Faults')
      .getByText(/^active, fired \d\d/)
      .waitFor();
    await press('billing');
    await inject('traffic', { count: '5' });
    await within('Faults').getByText('used up, fired 5').waitFor();
    await press('Heal everything');
    await within('Faults').getByText('it was cancelled from the console').waitFor();
    const [drop, traffic, ...others] = parse(await download('Save as a scenario')).faults;
    expect([drop.together, traffic.for, others]).to.deep.equal([[faults[0]], undefined, []]);
    expect(parseFloat(traffic.at)).to.be.within(3, parseFloat(drop.for));
  });

  it('shows a frozen console as disconnected, also on a scrolled page of a phone', async () => {
    const { page, own } = await liveShop({}, { width: 390, height: 700 });
    const sink = page.getByRole('button', { name: 'sink', exact: true });
    await page.getByRole('button', { name: 'billing to sink' }).waitFor({ state: 'attached' });
    expect((await sink.locator('text').last().boundingBox()).height).to.be.above(9);
    await sink.click();
    const form = await page.locator('select[name=kind]').boundingBox();
    expect(form.y).to.be.within(0, 700);

    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    own.child.kill('SIGSTOP');
    try {
      await page.getByText('Disconnected.').waitFor({ timeout: 30_000 });
      expect((await page.getByText('Disconnected.').boundingBox()).y).to.be.within(0, 100);
    } finally {
      own.child.kill('SIGCONT');
    }
    await page.getByText('Disconnected.').waitFor({ state: 'detached' });
  });

  it('draws 50 components so that no label covers another, with the form one key away', async () => {
    const hosts = numbers(1, 50).map((n) => `part-${n}`);
    const cwd = scenarioFolder({
      components: { parts: { command: `node "${fixture('fifty.js')}"`, adapter: 'own', hosts } },
      workload: sales(100, { rate: '2/s', to: { queue: 'q-1' } }),
      lifecycle: { key: 'body.id', endsAt: ['part-48', 'part-50'] },
    });
    const own = await served(['console', 'scenario.yaml', '--broker', await freshBroker()], { cwd });
    const { page, errors, inject } = await open(own.address);
    await eventually(async () => (await page.locator('.edge').count()) === 50, 60_000);
    for (const name of ['part-24 to part-48', 'part-25 to part-50']) {
      await page.getByRole('button', { name }).press('Enter');
      await page.locator('select[name=kind]:focus').waitFor();
      await inject('drop');
    }
    const edge = page.getByRole('button', { name: 'part-25 to part-50' });
    await page.locator('.edge .pill.lost').first().waitFor({ state: 'attached' });
    await page.keyboard.press('Escape');
    expect(await edge.evaluate((own) => own === document.activeElement)).to.equal(true);
    const worst = page.locator('.edge', { has: page.locator('.pill.lost') }).first();
    expect((await worst.locator('text').allTextContents()).join()).to.match(/^[\d.]+\/s,drop,\d+ lost$/);
    expect((await page.locator('.node .name').first().boundingBox()).height).to.be.above(9);
    expect(await overlapsIn(page)).to.deep.equal([]);
    await page.getByLabel('Exchanges and queues').check();
    await page.locator('.stop').first().waitFor({ state: 'attached' });
    expect([await overlapsIn(page), errors]).to.deep.equal([[], []]);
  });
});
