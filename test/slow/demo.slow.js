import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import { folderWith, outsideData } from '../support/files.js';

describe('eventsim demo on real prices', () => {
  it('gives the published correlation of the yen and the franc', async function () {
    const prices = ['--prices', outsideData(this, 'prices/yen-franc.csv'), '--columns', 'JPY,CHF'];
    const args = ['demo', '--json', '--broker', await freshBroker(), ...prices];
    const { code, stdout, stderr } = await eventsim(args, { cwd: folderWith() });
    expect(code, stderr + stdout).to.equal(0);
    expect(JSON.parse(stdout).correlation).to.be.closeTo(0.88846967169, 1e-9);
  });
});
