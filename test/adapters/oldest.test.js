import { expect } from 'chai';
import { firstTimes } from '#dist/adapters/core/oldest.js';

describe('a bounded memory of names', () => {
  it('still knows the newest when it is full, and forgets the oldest', () => {
    const names = ['a', 'b', 'a', 'c', 'c', 'b', 'a'];
    expect(names.filter(firstTimes(2))).to.deep.equal(['a', 'b', 'c', 'a']);
  });
});
