import { expect } from 'chai';
import { parseDuration, parseRate } from '#dist/base/units.js';

describe('units', () => {
  it('take the usual spellings', () => {
    expect(['500ms', '1.5s', '2 min', '1m 30s', '1 Hour', '0'].map(parseDuration)).to.deep.equal([
      500, 1500, 120_000, 90_000, 3_600_000, 0,
    ]);
    expect(['200/s', '6000/min', '1 / 2s', '0.5/sec'].map(parseRate)).to.deep.equal([200, 100, 0.5, 0.5]);
  });

  it('take those of prose, and of text copied from a page', () => {
    expect(['.5s', '2\u00a0MIN', '2  seconds'].map(parseDuration)).to.deep.equal([500, 120_000, 2000]);
    expect(['10 per second', '6000 msg/min', '120 events per Minute'].map(parseRate)).to.deep.equal([
      10, 100, 2,
    ]);
  });

  it('refuse what could be misread', () => {
    for (const text of ['', '5', '1,5s', '-1s', '2 bananas', '2s or so', '1y', '100d'])
      expect(parseDuration(text), text).to.equal(undefined);
    for (const text of ['200', '0/s', '1,000/s', '5/0s', '5/x'])
      expect(parseRate(text), text).to.equal(undefined);
  });
});
