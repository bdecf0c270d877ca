import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { folderWith } from '../support/files.js';

const base = `
system: { name: shop, env: { PIN: 007 }, components: { sink: { command: ./sink } } }
duration: 1s
lifecycle: { endsAt: [sink], within: 2s }
health: [{ command: ./check }]
faults: [{ kill: { component: sink } }]`;

describe('a scenario that extends another', () => {
  it("merges mappings, replaces lists, removes what is null, and runs in the other's folder", async () => {
    const folder = folderWith({ 'base.yaml': base });
    mkdirSync(join(folder, 'more'));
    const changes = 'system: { components: { sink: { instances: 2 } } }\nhealth: null\nfaults: []';
    writeFileSync(join(folder, 'more/two.yaml'), `extends: ../base.yaml\n${changes}`);
    const scenario = await loadScenario(join(folder, 'more/two.yaml'));
    expect(scenario).to.deep.include({ folder, health: [], faults: [], duration: 1000 });
    expect(scenario.system.components.sink).to.include({ command: './sink', instances: 2 });
    expect(scenario.system.env).to.deep.equal({ PIN: '007' });
  });

  it('is refused if the other is missing, or extends it in turn', async () => {
    const folder = folderWith({
      'a.yaml': 'extends: b.yaml',
      'b.yaml': 'extends: a.yaml',
      'c.yaml': 'extends: d.yaml',
    });
    const problemOf = (name) => loadScenario(join(folder, name)).catch(({ message }) => message);
    expect(await problemOf('a.yaml')).to.include('in a circle');
    expect(await problemOf('c.yaml')).to.match(/d\.yaml: there is no such file/);
  });
});
