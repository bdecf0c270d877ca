import { expect } from 'chai';
import { QueueDepths, totalDepth } from '#dist/constraints/queue-depths.js';

describe('the depth of several queues', () => {
  const totalOf = async (names) => {
    const depths = new QueueDepths({
      queue: async (name) =>
        name === 'own' ? 'exclusive' : { exists: name !== 'absent', depth: 2, consumers: 1 },
    });
    await depths.refresh(names);
    return totalDepth(names, depths.latest);
  };
  const many = (length) => Array.from({ length }, (_, index) => `q${index}`);

  it('is the sum of those that the broker tells of', async () => {
    expect([await totalOf(['a', 'own', 'b', 'a']), await totalOf(many(200))]).to.deep.equal([4, 400]);
  });

  it('is unknown if it tells of none, or was not asked about all', async () => {
    expect([await totalOf(['own', 'absent']), await totalOf(many(201))]).to.deep.equal([null, null]);
  });
});
