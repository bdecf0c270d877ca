import { expect } from 'chai';
import { detect } from '../../support/detect.js';

describe('times: 2..5 with overlap: skip', () => {
  const repeated = { as: 'all', where: "c == 'a'", times: '2..5' };
  const quiet = { not: "c == 'b'", within: '10ms' };

  /** Each letter of the timeline is an event, at the millisecond of its place. Gives `time: times of the a's`. */
  function found(rest, timeline, { until = 1000, having } = {}) {
    const events = timeline.split('').flatMap((c, time) => (c === ' ' ? [] : { c, time }));
    const own = {
      overlap: 'skip',
      pattern: [repeated, ...rest],
      values: { times: 'all.map(e, e.time)' },
      having,
    };
    return detect({ rules: { own } }, events, until ?? undefined).map(
      ({ time, values }) => `${time}: ${values.times.join(' ')}`,
    );
  }

  // These are the cases testQuery1 to testQuery5 of Siddhi's CountPatternTestCase. An x is an event that does not fit.
  for (const [timeline, expected] of Object.entries({
    aaxabb: ['4: 0 1 3'],
    aaxbab: ['3: 0 1'],
    abab: ['3: 0 2'],
    ab: [],
    aaaaaabab: ['6: 0 1 2 3 4'],
  }))
    it(`agrees with Siddhi on ${timeline}`, () =>
      expect(found(["c == 'b'"], timeline)).to.deep.equal(expected));

  it('reports a last step as soon as it has its least', () => {
    expect(found([], 'aaaaa')).to.deep.equal(['1: 0 1', '3: 2 3']);
  });

  it('takes a whole burst if a not for the same event follows', () => {
    expect(found([{ not: "c == 'a'", within: '10ms' }], 'aaa')).to.deep.equal(['12: 0 1 2']);
  });

  it('takes the longest match that having allows', () => {
    expect(found(["c == 'b'"], 'aaaaab', { having: 'size(all) < 4' })).to.deep.equal(['5: 0 1 2']);
  });

  it('counts the time of a final not from the last event that it takes', () => {
    expect(found([quiet], 'aa   a')).to.deep.equal(['15: 0 1 5']);
  });

  it('falls back on the shorter match if the longer one fails, or the input ends', () => {
    expect(found([quiet], 'aa   a       b')).to.deep.equal(['13: 0 1']);
    expect(found([quiet], 'aa   a       x', { until: null })).to.deep.equal(['11: 0 1']);
  });
});
