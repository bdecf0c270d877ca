// The fixtures are what release 1 wrote. Every later release must open them, so they are never written again.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { expect } from 'chai';
import { decodeMessage, wireType } from '#dist/schemas/codec.js';
import { descriptor } from '#dist/schemas/model/generated/descriptor.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { eventsim } from '../support/cli.js';
import { fixture, folderWith, linesOf, root } from '../support/files.js';

const stored = (name) => fixture(`release-1/${name}`);
const jsonIn = (name) => JSON.parse(readFileSync(stored(name), 'utf8'));
const rowsIn = (name) => linesOf(stored(name)).map((line) => JSON.parse(line));

/** `value`, without the fields that `shape` lacks. */
function cutTo(shape, value) {
  if (typeof shape !== 'object' || !shape || !value) return value;
  if (Array.isArray(value)) return value.map((item, index) => cutTo(shape[index], item));
  return Object.fromEntries(Object.keys(shape).map((key) => [key, cutTo(shape[key], value[key])]));
}

describe('a recording of release 1', () => {
  const recording = stored('recording');
  // Its store has one order twice, which release 1 only noted.
  const doubledCheck = {
    expression: 'effects.doubled == 0',
    result: 'fail',
    observed: { 'effects.doubled': 1 },
  };

  it('is judged as it was, with the losses that its witness shows', async () => {
    const { code, stdout } = await eventsim(['report', recording, '--json']);
    const { findings, notes: _, recording: __, ...before } = jsonIn('recording/report.json');
    const now = JSON.parse(stdout);
    const expectations = [...before.expectations];
    expectations.splice(-1, 0, doubledCheck);
    expect([code, cutTo({ ...before, expectations }, now)]).to.deep.equal([1, { ...before, expectations }]);
    expect(now.findings.map(({ symptom }) => symptom)).to.include.members(
      // Release 1 also took the run's own kill for a node failure.
      findings.map(({ symptom }) => symptom).filter((symptom) => symptom !== 'node failure'),
    );

    const shipped = linesOf(stored('recording/scratch/shipped.txt'));
    const missing = rowsIn('recording/lifecycles.jsonl').filter(({ key }) => !shipped.includes(key));
    expect(now.losses.flatMap(({ examples }) => examples))
      .to.have.members(missing.map(({ key }) => key))
      .and.have.length(2);
  });

  it('is judged by its scenario, which still loads', async () => {
    expect((await loadScenario(stored('scenario.yaml'))).name).to.equal('orders survive a crash');
    const { stdout } = await eventsim(['report', recording, '--json', '--scenario', stored('scenario.yaml')]);
    expect(JSON.parse(stdout).expectations).to.have.deep.members([
      ...jsonIn('recording/report.json').expectations,
      doubledCheck,
    ]);
  });

  it('is traced', async () => {
    expect((await eventsim(['trace', recording, 'order-7'])).stdout).to.include('withheld by drop');
    const { key, outcome } = JSON.parse((await eventsim(['trace', recording, 'order-7', '--json'])).stdout);
    expect([key, outcome.class, outcome.loss.cause]).to.deep.equal(['order-7', 'failed', 'drop']);
  });

  it('is refused by name in a newer format', async () => {
    const newer = folderWith();
    cpSync(recording, newer, { recursive: true });
    writeFileSync(join(newer, 'run.json'), JSON.stringify({ ...jsonIn('recording/run.json'), format: 99 }));
    for (const args of [
      ['report', newer],
      ['report', recording, '--compare', newer],
      ['trace', newer, 'order-7'],
      ['predict', newer],
    ]) {
      const { code, stderr } = await eventsim(args);
      expect(stderr).to.include('run.json has format 99, and this release reads formats 1 and 2');
      expect(code).to.equal(2);
    }
  });
});

describe('the default metamodel', () => {
  // Stored metamodels extend `eventsim@1`, and the Tool's state holds its elements, so that version can never change.
  it('has the classes and features that it had in release 1', () => {
    const lines = descriptor.classes.flatMap(({ name, kind, supertypes, features }) => [
      `${name} ${kind}`,
      ...supertypes.map((supertype) => `${name} is ${supertype}`),
      ...features.map((each) => `${name}.${each.name} ${each.type} ${each.lower}..${each.upper ?? '*'}`),
    ]);
    expect(lines).to.have.members(linesOf(stored('default-metamodel.txt')));
  });
});

describe('the wire messages of release 1', () => {
  // A message carries no schema, so a reader with any other schema for version 1 would misread it.
  it('keep their Avro schemas', () => {
    const folder = join(root, 'schemas/avro');
    const fingerprints = readdirSync(folder).map((file) => {
      const type = avro.Type.forSchema(JSON.parse(readFileSync(join(folder, file), 'utf8')));
      return `${wireType(file.replace('.avsc', ''))} ${type.fingerprint().toString('hex')}`;
    });
    expect(fingerprints).to.include.members(linesOf(stored('wire-fingerprints.txt')));
  });

  // Each `value` is what Apache's avro for Python read from the bytes.
  for (const { type, body, value } of rowsIn('wire.jsonl')) {
    it(`${type} is read, and a newer version is refused by name`, () => {
      const bytes = Buffer.from(body, 'base64');
      const read = JSON.parse(JSON.stringify(decodeMessage(type, bytes).value));
      expect(cutTo(value, read)).to.deep.equal(value);
      const newer = type.replace(/1$/, '99');
      expect(() => decodeMessage(newer, bytes)).to.throw(`"${newer}": this release reads version`);
    });
  }
});
