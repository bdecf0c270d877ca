import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Join } from '#dist/sut-example/correlation/join.js';
import { correlation, extend, noMoments } from '#dist/sut-example/correlation/moments.js';
import { PriceStore } from '#dist/sut-example/correlation/store.js';
import { folderWith, outsideData } from '../support/files.js';

const momentsOf = (pairs) => pairs.reduce((moments, [x, y]) => extend(moments, x, y), noMoments);

/** In NIST's files the numbers follow the last "Data:". */
function nist(test, name) {
  const lines = readFileSync(outsideData(test, `nist/${name}.dat`), 'utf8')
    .split('Data:')
    .at(-1)
    .split('\n');
  return lines.filter((line) => /\d/.test(line)).map((line) => line.trim().split(/\s+/).map(Number));
}

describe("the example's statistics", () => {
  it("give NIST's certified mean and standard deviation for NumAcc4", function () {
    const { n, meanX, xx } = momentsOf(nist(this, 'NumAcc4').map(([value]) => [value, value]));
    expect(n).to.equal(1001);
    expect(meanX).to.be.closeTo(10_000_000.2, 1e-7);
    // A double holds these inputs only to 1e-9, which bounds what any method can reach.
    expect(Math.sqrt(xx / (n - 1))).to.be.closeTo(0.1, 1e-8);
  });

  it("give NIST's certified R² and slope for Norris", function () {
    const { xx, yy, xy } = momentsOf(nist(this, 'Norris').map(([y, x]) => [x, y]));
    expect(correlation(xy, Math.sqrt(xx * yy)) ** 2).to.be.closeTo(0.999993745883712, 1e-14);
    expect(xy / xx).to.be.closeTo(1.00211681802045, 1e-13);
  });
});

describe("the example's store", () => {
  it('gives the same moments whatever order the pairs come in, and sees rows appended later', () => {
    const pairs = Array.from({ length: 400 }, (_, index) => [Math.sin(index), index % 7]);
    const lines = pairs.map(([x, y]) => `${JSON.stringify({ x, y })}\n`);
    const path = join(folderWith({ store: lines.slice(0, 300).join('') }), 'store');
    const store = new PriceStore(path, 50);
    for (const n of [1, 200, 199, 160, 20, 301, 2])
      expect(store.before(n)).to.deep.equal(momentsOf(pairs.slice(0, n - 1)));
    expect(() => store.before(400)).to.throw(/ends before row 399/);
    appendFileSync(path, lines.slice(300).join(''));
    expect(store.before(401)).to.deep.equal(momentsOf(pairs));
  });
});

describe("the example's durable join", () => {
  it('keeps its halves through a crash in mid-write, until they are forgotten', () => {
    const path = join(folderWith(), 'join');
    const before = new Join(path);
    before.add(1, 'left', 5);
    before.add(2, 'left', 6);
    before.forget(2);
    appendFileSync(path, '[3,{"le');
    expect(new Join(path).add(1, 'right', 7)).to.deep.equal({ left: 5, right: 7 });
    expect(new Join(path).add(2, 'right', 8)).to.deep.equal({ right: 8 });
  });
});
