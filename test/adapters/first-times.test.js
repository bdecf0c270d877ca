import { expect } from 'chai';
import { firstTimes } from '#dist/adapters/core/first-times.js';
import { Outstanding } from '#dist/adapters/core/outstanding.js';

describe('a bounded memory of names', () => {
  it('still knows the newest when it is full, and forgets the oldest', () => {
    const names = ['a', 'b', 'a', 'c', 'c', 'b', 'a'];
    expect(names.filter(firstTimes(2))).to.deep.equal(['a', 'b', 'c', 'a']);
  });
});

describe('outstanding tags', () => {
  it('give up the oldest past their bound, and report each one', () => {
    let overflows = 0;
    const outstanding = new Outstanding(() => overflows++);
    for (let tag = 1; tag <= 100_002; tag++) outstanding.add(tag, tag);
    expect([overflows, outstanding.take(4, true)]).to.deep.equal([2, [3, 4]]);
  });
});
