import { expect } from 'chai';
import { HeldKeys } from '#dist/ledger/tracker/held-keys.js';

describe('the keys whose count is final', () => {
  it('are the latest ones, also after a restore', () => {
    const keys = Array.from({ length: 5000 }, (_, n) => `order-${n}`);
    const [before, after] = [new HeldKeys(100), new HeldKeys(100)];
    for (const key of keys.slice(0, 4950)) before.noteClosed(key);
    after.restore(structuredClone(before.save()));
    for (const held of [before, after]) {
      for (const key of keys.slice(4950)) held.noteClosed(key);
      expect(keys.filter((key) => held.wasClosed(key))).to.deep.equal(keys.slice(-100));
    }
  });
});
