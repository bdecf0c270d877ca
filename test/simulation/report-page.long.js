import { cpSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { parse } from 'csv-parse/sync';
import { packedPartsOf } from '#dist/simulation/render/packed-parts.js';
import { pageOf } from '#dist/simulation/render/page.js';
import { runViewOf } from '#dist/simulation/render/run-view.js';
import { useBrowser } from '../support/browser.js';
import { eventually } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { numbers, runShop, sales } from '../support/stage.js';

const oddKeys = ['=1+1', '007', '12345678901234567890', 'a,"b"', '#?&% é', 'MAR1', 'amqp://u:hunter2@h/x'];

describe("a run's page, in Chromium", () => {
  const { open, served } = useBrowser();
  let run, lost, doubled, file;
  before(async () => {
    const ids = [...oddKeys, ...numbers(8, 120).map((n) => `order-${n}`)];
    const events = ids.map((id, index) => JSON.stringify({ id, n: index + 1 })).join('\n');
    run = await runShop(
      {
        name: 'leaky',
        workload: { file: 'events.jsonl', to: sales(1).to, rate: '200/s' },
        lifecycle: { effects: 'cat stored.txt' },
        faults: [
          { drop: { to: 'sink', where: 'body.n <= 25' } },
          { duplicate: { to: 'sink', where: 'body.n > 117' } },
        ],
      },
      { files: { 'events.jsonl': events } },
    );
    const stored = run.lines('stored.txt');
    lost = ids.filter((id) => !stored.includes(id));
    doubled = ids.filter((id) => stored.indexOf(id) !== stored.lastIndexOf(id));
    expect([lost.length, doubled.length]).to.deep.equal([25, 3]);
    file = pathToFileURL(join(run.folder, 'out/report.html')).href;
  });

  async function answersWhichEvents({ page, within, download, lookUp }, shown = (key) => key) {
    const listed = () => within('Events').getByRole('link').allTextContents();
    await within('Events').getByLabel('State').selectOption('doubled');
    await eventually(async () => (await listed()).length === 3);
    expect(await listed()).to.have.members(doubled);
    await within('Events').getByLabel('State').selectOption('lost');
    expect(JSON.parse(await download('Download JSON')).map(({ key }) => key)).to.have.members(
      lost.map(shown),
    );
    const rows = parse(await download('Download CSV'), { bom: true, columns: true });
    expect(rows.map(({ key }) => key))
      .to.have.length(25)
      .and.include.members(["'=1+1", "'007", "'12345678901234567890", 'a,"b"', '#?&% é', "'MAR1", 'order-8']);
    await page.getByLabel('Filter the events').fill('ORDER-2');
    await eventually(async () => (await listed()).length === 6);

    await lookUp('order-24', 'failed, on billing → sink: drop');
    await lookUp('order-77', /^succeeded/);
    await lookUp('order-777', 'No such event');

    await page.getByLabel('Filter the events').fill('é');
    await within('Events').getByRole('link', { name: '#?&% é' }).click();
    await page.reload();
    await page
      .getByRole('dialog', { name: 'Lifecycle #?&% é' })
      .getByText('withheld by drop')
      .first()
      .waitFor({ state: 'attached' });
    await eventually(async () => (await page.title()) === '#?&% é · FAIL: leaky · EventSim');
    await page.goBack();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }

  it('answers for every key as a file, with the remedy on the first screen', async () => {
    const report = await open(file, { width: 1366, height: 768 });
    const remedy = await report.page.getByText('Remedy:').first().boundingBox();
    expect(remedy.y + remedy.height).to.be.below(768);
    await report.page.getByText('This verdict rests on the store.').waitFor();
    await answersWhichEvents(report, (key) => key.replace('hunter2', '***'));
    await report.lookUp(oddKeys.at(-1), 'This file masks passwords');
    await report.lookUp('order-9 ', 'there is "order-9"');
    expect(report.errors).to.deep.equal([]);
  });

  it('answers the same in the console', async () => {
    const own = await served(['console', '--runs', run.folder]);
    const shown = await open(`${own.address}/#runs`);
    await shown.page.getByRole('link', { name: 'leaky' }).click();
    await answersWhichEvents(shown);
  });

  it('opens a recording of release 1 in the console, and says of one that is cut short that it may lack a key', async () => {
    const runs = folderWith();
    cpSync(fixture('release-1/recording'), join(runs, 'old'), { recursive: true });
    cpSync(join(run.folder, 'out'), join(runs, 'cut'), { recursive: true });
    truncateSync(
      join(runs, 'cut/observations.avro'),
      statSync(join(runs, 'cut/observations.avro')).size >> 1,
    );
    const old = JSON.parse(readFileSync(join(runs, 'old/report.json'), 'utf8'));
    const { page, errors, within, lookUp } = await open(
      `${(await served(['console', '--runs', runs])).address}/#runs`,
    );
    await page.getByRole('link', { name: old.name }).click();
    await within('Events').getByLabel('State').selectOption('lost');
    expect([await within('Events').getByRole('link').count(), errors]).to.deep.equal([
      old.lifecycles.lost,
      [],
    ]);
    await page.goBack();
    await page.getByRole('link', { name: 'leaky' }).click();
    await lookUp('order-120', 'The recording is cut short');
  });

  it('says what it leaves out of a large run, and never calls a key that it left out unknown to the run', async () => {
    const recording = folderWith();
    const keyOf = (n) => `${'event-'.repeat(20)}${n}`;
    const loss = { from: 'a', to: 'b', cause: 'drop' };
    const lines = numbers(1, 250_000).map((n) =>
      JSON.stringify(
        n <= 100_010 ? { key: `lost-${n}`, class: 'failed', loss } : { key: keyOf(n), class: 'succeeded' },
      ),
    );
    writeFileSync(join(recording, 'lifecycles.jsonl'), lines.join('\n'));
    const lifecycles = { ...run.report.lifecycles, emitted: 250_000, lost: 100_010, duplicated: 0 };
    const report = { ...run.report, recording, lifecycles, effects: null };
    const { parts, omissions } = await packedPartsOf(report, { judgementOf: () => undefined });
    writeFileSync(
      join(recording, 'report.html'),
      pageOf({ run: await runViewOf(run.report), omissions }, parts),
    );
    expect(readFileSync(join(recording, 'report.html')).length).to.be.below(3_000_000);

    const { page, lookUp } = await open(pathToFileURL(join(recording, 'report.html')).href);
    await page.getByText('The list and its downloads leave out 10 lost.').waitFor();
    await page.getByText('Showing 100 of 100,000').waitFor();
    await lookUp('lost-99999', 'This event is lost, a → b: drop');
    await lookUp(keyOf(100_011), 'This event succeeded');
    for (const key of ['lost-100010', keyOf(250_000)]) await lookUp(key, "This file can't tell");
  });
});
