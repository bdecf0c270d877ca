import { join } from 'node:path';
import { expect } from 'chai';
import { readPrices } from '#dist/cli/prices.js';
import { folderWith } from '../support/files.js';

const read = (content, ...rest) => readPrices(join(folderWith({ 'p.csv': content }), 'p.csv'), ...rest);

describe("the demo's prices", () => {
  const pairs = [
    { n: 1, x: 1200.5, y: 0.5 },
    { n: 2, x: 3, y: -4 },
  ];

  it('are the same however the file is saved', () => {
    expect(read('Date,A,B\nMay,"1,200.5",.5\nJune,3,-4\n', 'A,B')).to.deep.equal(pairs);
    expect(read('Rates\n\nb ;Date; a\n0,5;May;1.200,5\n-4;June;+3\n', 'A, B')).to.deep.equal(pairs);
    expect(read('A;B\n1\u00a0200,5;0,5\n3;-4\n')).to.deep.equal(pairs);
    expect(read('Date,A,B\nMay,1200.5,0.5\nJune,3,-4\n')).to.deep.equal(pairs);
  });

  it('never take an empty cell for 0, or a first pair for a header', () => {
    expect(() => read('A,B\n1,2\n3,\n', 'A,B')).to.throw(/p.csv:3: Column "B" is empty/);
    expect(() => read('1,2\n3,4\n5,6\n')).to.throw(/Name two columns/);
  });

  it('offer the nearest column', () => {
    expect(() => read('JPY,CHF\n1,2\n3,4\n', 'JPY,CFH')).to.throw(/no column "CFH". Did you mean "CHF"/);
  });
});
