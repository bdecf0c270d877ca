import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { fixture, linesOf } from '../support/files.js';
import { projectWith, typeCheck } from '../support/project.js';
import { publicNames } from './public-names.js';

describe('the public interface', () => {
  for (const [kind, list] of Object.entries(publicNames)) {
    const file = `public/${kind}.txt`;
    it(`has the ${kind} in ${file}, and no others`, async () => {
      const [names, promised] = [new Set(await list()), linesOf(fixture(file))];
      expect(promised).not.to.have.length(0);
      const gone = promised.filter((name) => !names.has(name));
      expect(gone, 'promised, and must come back').to.deep.equal([]);
      const added = [...names].filter((name) => !promised.includes(name));
      expect(added, 'new: add them to the file if they are to stay for good').to.deep.equal([]);
    });
  }

  it('compiles a program of release 1 strictly', async () => {
    const cwd = projectWith('orders', { 'program.ts': readFileSync(fixture('release-1/program.ts')) });
    expect(await typeCheck('program.ts', cwd)).to.include({ code: 0, stdout: '' });
  });
});
