// What a released manual shows keeps working, unless the changelog gives an upgrade step.
// test/fixtures/public/ lists those names. Names that no released manual shows may change freely.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { fixture, linesOf, root } from '../support/files.js';
import { projectWith, typeCheck } from '../support/project.js';
import { publicNames } from './public-names.js';
import { goneWithNoUpgradeStep } from './upgrade-steps.js';

describe('what the released manual shows', () => {
  const changelog = readFileSync(join(root, 'CHANGELOG.md'), 'utf8');

  for (const [kind, list] of Object.entries(publicNames)) {
    const file = `public/${kind}.txt`;
    it(`is still there, or has an upgrade step: ${file}`, async () => {
      const shown = linesOf(fixture(file));
      expect(shown).not.to.have.length(0);
      expect(
        goneWithNoUpgradeStep(shown, await list(), changelog),
        'bring these back, or give each a row under "Removed or renamed" in CHANGELOG.md',
      ).to.deep.equal([]);
    });
  }

  it('compiles strictly in a program', async () => {
    const cwd = projectWith('orders', { 'program.ts': readFileSync(fixture('public/program.ts')) });
    expect(await typeCheck('program.ts', cwd)).to.include({ code: 0, stdout: '' });
  });
});

describe('a name that this build lacks', () => {
  const shown = ['.faults.drop', '.faults.drop.count', '.faults.dropAll', 'run --out VALUE'];
  const goneDespite = (heading, row) =>
    goneWithNoUpgradeStep(
      shown,
      ['run --out VALUE', 'run --new'],
      `## 2.0\n\n### ${heading}\n\n| Name | To upgrade |\n| --- | --- |\n${row}\n`,
    );
  const allGone = shown.slice(0, 3);

  it('is let go, with its inner keys, by a row with an upgrade step', () => {
    expect(goneDespite('Removed or renamed', '| `.faults.drop` | Write `lose` |')).to.deep.equal([
      '.faults.dropAll',
    ]);
  });

  it('is reported if its row has no step', () => {
    expect(goneDespite('Removed or renamed', '| `.faults.drop` |   |')).to.deep.equal(allGone);
  });

  it('is reported if the changelog mentions it only elsewhere', () => {
    expect(goneDespite('New', '| `.faults.drop` | Takes a `percent` |')).to.deep.equal(allGone);
  });
});
