import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { eventually } from '../support/cli.js';
import { startDetector } from '../support/detect.js';
import { FatesShop, keysOf } from '../support/fates.js';
import { linesOf } from '../support/files.js';
import { blocks } from '../support/manual.js';
import { projectWith, startShell } from '../support/project.js';

const block = (name) => [...blocks].find(([path]) => path.endsWith(`monitoring.md ${name}`))[1];
/** The flags of a line of the guide that come after its broker, with any free port in place of its own. */
const flagsIn = (line) => line.replaceAll(/=\d+/g, '=0').split(' ').slice(4);

describe('the guide to monitoring', () => {
  let shop, detector;
  afterEach(() => Promise.all([shop?.stop(), detector?.stop('SIGKILL')]));

  it('leads to the lost keys, a trace, a situation, and a replay that empties the list', async () => {
    const [toolLine, proxyLine] = block('sh 1').split('\n');
    shop = await FatesShop.start({}, block('yaml 1'), flagsIn(proxyLine));
    const [flag, file] = flagsIn(toolLine);
    const tool = await shop.tool({ args: [flag, join(shop.cwd, file)] });
    detector = await startDetector(block('yaml 2'), { args: ['--broker', shop.url] });
    await Promise.all([shop.work('shipping'), shop.work('billing')]);
    await shop.sell({ fine: 5, swallowed: 3, noqueue: 2 });
    await eventually(async () => (await tool.keys('lost')).length === 5, 60_000);

    const cwd = projectWith('orders', {});
    const asked = await startShell(block('sh 2').replaceAll('http://127.0.0.1:9470', tool.address), cwd).done;
    expect(asked.stdout, asked.stderr).to.include(
      'o-swallowed-0  failed, in billing: acked with nothing sent',
    );
    expect(linesOf(join(cwd, 'lost.txt'))).to.have.members([
      ...keysOf('swallowed', 3),
      ...keysOf('noqueue', 2),
    ]);

    await eventually(() => detector.found().length > 0);
    expect(
      detector.found().map(({ key, causes }) => [key, causes.map(({ event }) => event.element.value.key)]),
    ).to.deep.equal([[{ from: 'billing', to: 'billing' }, keysOf('swallowed', 3)]]);

    writeFileSync(join(shop.cwd, 'mended'), '');
    await shop.sell({ swallowed: 3, noqueue: 2 });
    await eventually(async () => (await tool.counts()).recovered === 5);
    expect(shop.shipped).to.have.length(10);
    expect(await tool.keys('lost,unknown')).to.deep.equal([]);
  });
});
