import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { bugFile, withPython } from '../support/bugs.js';
import { folderWith } from '../support/files.js';

async function withDuplicates(name) {
  const scenario = {
    extends: bugFile(name),
    lifecycle: { compare: true },
    faults: [{ duplicate: { to: 'billing', count: 3 } }],
  };
  const path = join(folderWith({ 'scenario.yaml': stringify(scenario) }), 'scenario.yaml');
  const report = await withPython(['run', path, '--broker', await freshBroker()]);
  const scratch = join(report.recording, 'scratch');
  const overcharged = readdirSync(scratch)
    .filter((file) => file.startsWith('.due-') && readFileSync(join(scratch, file), 'utf8') !== '30')
    .map((file) => file.slice('.due-'.length));
  return { ...report, overcharged };
}

describe('lifecycle.compare', () => {
  it("fails the very orders whose total is wrong in the application's own files", async () => {
    const { code, outputs, lifecycles, findings, overcharged } = await withDuplicates('total-twice');
    expect([code, lifecycles.lost, overcharged.length]).to.deep.equal([1, 0, 3]);
    expect(outputs).to.deep.include({
      compared: 20,
      different: 3,
      right: 0.85,
      fields: [{ component: 'shipping', field: 'body.due' }],
    });
    expect(outputs.examples).to.have.members(overcharged);
    expect(findings.map(({ symptom }) => symptom)).to.include('different outputs');
  });

  it('passes the twin under the same duplicates', async () => {
    const { code, outputs, overcharged } = await withDuplicates('total-twice-fixed');
    expect([code, outputs.compared, outputs.right, overcharged]).to.deep.equal([0, 20, 1, []]);
  });
});
