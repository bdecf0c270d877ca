import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { useBrowser } from '../support/browser.js';
import { eventually } from '../support/cli.js';
import { folderWith } from '../support/files.js';
import { startTool } from '../support/tool.js';

const fleet = (version, attributes) =>
  `name: fleet\nversion: ${version}\nextends: eventsim\nclasses:\n  Van:\n    extends: Endpoint\n    attributes: { ${attributes} }`;
const ecore = (...names) =>
  `<?xml version="1.0"?>\n<ecore:EPackage name="depot">\n${names.map((name) => `<eClassifiers xsi:type="ecore:EClass" name="${name}"/>`).join('\n')}\n</ecore:EPackage>`;

describe('the metamodel editor, in Chromium', () => {
  const { open, served, defer } = useBrowser();

  it("checks a draft as it is typed, says whom a new version breaks, and leaves the Tool's elements whole", async () => {
    const tool = await startTool(await freshBroker());
    defer(() => tool.stop());
    const own = await served(['console', '--tool', tool.address]);
    const { page, errors, press, within } = await open(`${own.address}/#metamodels`);
    const source = page.getByLabel('Source');
    await source.fill(fleet(1, 'load: dubble'));
    await page.getByText('Line 7: Van.load: Unknown type "dubble". Did you mean "double"?').waitFor();
    await source.fill(fleet(1, 'load: double, plate: string'));
    await within('Diagram').getByText('load: double').waitFor();
    await press('Save version');
    await page.getByText('Saved fleet@1 in the Tool.').waitFor();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByText('Download package').click(),
    ]);
    const direct = await (await fetch(`${tool.address}/metamodels/fleet/1/package`)).arrayBuffer();
    expect(readFileSync(await download.path())).to.deep.equal(Buffer.from(direct));
    const van = { $class: 'Van', id: 'van-1', load: 2.5, plate: 'B 42' };
    const put = await tool.call('POST', '/systems/depot/1/mutations', { metamodel: 'fleet@1', put: [van] });
    expect(put.status).to.equal(200);

    await source.fill(fleet(2, 'load: string, plate: string'));
    await page.getByText('Programs that move to fleet@2 could not read the elements').waitFor();
    await page.getByText('Van.load is a required string, but in fleet@1 it is a required double.').waitFor();
    await source.fill(fleet(2, 'load: double'));
    await page.getByText('Van.plate has no default, and fleet@2 lacks it.').waitFor();
    expect(await page.locator('.remarks .good').count()).to.equal(0);
    await press('Save version');
    await page.getByRole('dialog').getByText('Programs that still use the version before').waitFor();
    await press('Close');
    expect((await tool.call('GET', '/metamodels/fleet/2')).status).to.equal(404);
    await press('Save version');
    await press('Save anyway');
    await page.getByText('Saved fleet@2 in the Tool.').waitFor();
    const { items } = (await tool.call('GET', '/systems/depot/1/elements?class=Van')).body;
    expect(items[0].element).to.include({ id: 'van-1', load: 2.5, plate: 'B 42' });
    expect(errors).to.deep.equal([]);

    await source.fill(fleet(3, 'load: double'));
    await page.getByText('fleet@3 is valid.').waitFor();
    await own.stop();
    await press('Save version');
    await page
      .locator('.remarks .problem')
      .getByText('It was not saved. The console does not answer.')
      .waitFor();
  });

  it('keeps what was saved with no Tool through a restart, and never mixes a stored metamodel up with the draft', async () => {
    const cwd = folderWith();
    const first = await served(['console'], { cwd });
    const before = await open(`${first.address}/#metamodels`);
    await before.page.getByLabel('Source').fill(ecore('Van'));
    await before.page.getByText('depot@1 is valid.').waitFor();
    await before.press('Save version');
    await before.page.getByText('Saved depot@1 in .eventsim/metamodels.').waitFor();
    await first.stop();

    const { page, errors, press } = await open(`${(await served(['console'], { cwd })).address}/#metamodels`);
    const source = page.getByLabel('Source');
    await source.fill('name: unfinished');
    await page.getByLabel('Open a stored metamodel').selectOption('depot@1');
    await page.getByText('depot@1 is stored.').waitFor();
    await source.fill(ecore('Van', 'Bike'));
    await page.getByText('Give this one version 2.').waitFor();
    await page.reload();
    expect(await source.inputValue()).to.equal(ecore('Van', 'Bike'));
    expect(await page.title()).to.equal('Metamodel depot@1 · EventSim');
    await page.getByLabel('Version').fill('2');
    await press('Save version');
    await press('Save anyway');
    await page.getByText('Saved depot@2').waitFor();
    await page.getByLabel('Open a stored metamodel').selectOption('My draft');
    await page.getByLabel('Version').waitFor({ state: 'detached' });
    expect([await source.inputValue(), errors]).to.deep.equal(['name: unfinished', []]);

    const [tab] = await Promise.all([
      page.waitForEvent('popup'),
      page.evaluate(() => void window.open(location.href)),
    ]);
    await tab.getByLabel('Source').fill('name: elsewhere');
    await eventually(async () => (await source.inputValue()) === 'name: elsewhere');
  });
});
