import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import Ajv from 'ajv';
import { expect } from 'chai';
import { parse } from 'yaml';
import { eventsim } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { blocks } from '../support/manual.js';

const require = createRequire(import.meta.url);
const ajv = new Ajv({ allowUnionTypes: true, strictTypes: true, validateFormats: false });
const mistakesBy = (name) => {
  const validate = ajv.compile(require(`eventsim/schemas/${name}.json`));
  return (value) => (validate(value) ? [] : validate.errors.map(({ instancePath }) => instancePath));
};
const examples = readdirSync(join(root, 'sut-example'), { recursive: true })
  .filter((name) => name.endsWith('.yaml'))
  .map((name) => [name, parse(readFileSync(join(root, 'sut-example', name), 'utf8'), { merge: true })]);

describe('the JSON Schemas, read by Ajv', () => {
  const [inScenario, inRules] = ['scenario', 'rules'].map(mistakesBy);
  const scenario = parse(blocks.get('README.md yaml 1'));

  for (const [key, mistakesIn, least] of [
    ['lifecycle', inScenario, 30],
    ['rules', inRules, 4],
  ]) {
    it(`accept every example that has ${key}`, () => {
      const files = examples.filter(([, file]) => file[key]);
      expect(files).to.have.length.of.at.least(least);
      for (const [name, file] of files) expect(mistakesIn(file), name).to.deep.equal([]);
    });
  }

  it('accept the short forms', () => {
    const faults = ['restartBroker', { restartBroker: null }, { mine: { a: 1 }, at: 0 }];
    for (const change of [
      { faults: [{ together: faults }] },
      { faults: { kill: { component: 'a' }, after: 'ack' }, expect: 'true' },
      parse(blocks.get('docs/reference/constraints.md yaml 1')),
      parse(blocks.get('docs/reference/faults.md yaml 1')),
    ])
      expect(inScenario({ ...scenario, ...change })).to.deep.equal([]);
  });

  it('ask for the required keys, unless the scenario extends another', () => {
    const partial = { system: { broker: { nodes: 3 } }, lifecycle: { within: '10s' } };
    for (const [key, value] of Object.entries(partial))
      expect(inScenario({ ...scenario, [key]: value })).to.include(`/${key}`);
    expect(inScenario({ ...partial, extends: 'base.yaml' })).to.deep.equal([]);
  });

  it('find a wrong key or value, however deep', () => {
    const sequence = [{ together: [{ kill: { component: 'a', after: 'lunch' } }] }];
    expect(inScenario({ ...scenario, faults: [{ sequence }] })).to.include(
      '/faults/0/sequence/0/together/0/kill/after',
    );
    expect(inScenario({ ...scenario, lifecycle: { endsat: 'a' } })).to.include('/lifecycle');
    expect(inScenario({ ...scenario, name: ['a'] })).to.include('/name');
    expect(inRules({ rules: { a: { pattern: ['x > 1', { take: 'all' }] } } })).to.include(
      '/rules/a/pattern/1/take',
    );
  });

  it('are linked from what init writes', async () => {
    const cwd = folderWith();
    await eventsim(['init'], { cwd });
    const text = readFileSync(join(cwd, 'scenario.yaml'), 'utf8');
    const [, link] = /^# yaml-language-server: \$schema=(.*)/.exec(text);
    expect(resolve(cwd, decodeURI(link))).to.equal(require.resolve('eventsim/schemas/scenario.json'));
    expect(inScenario(parse(text))).to.deep.equal([]);
  });
});
