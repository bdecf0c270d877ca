import { expect } from 'chai';
import { compile } from '#dist/base/expressions/expression.js';
import { groupFrom, messageVariableTypes } from '#dist/base/messages/message-variables.js';
import { acceptedWithUnsent } from '#dist/simulation/run/stores/accepted-keys.js';
import { storeLinesOf } from '#dist/simulation/run/stores/key-lists.js';

const isKey = (key) => ['e-1', 'e-2', 'e-3'].includes(key);

describe('the lines of `accepted`, of which e-1 to e-3 were sent', () => {
  const look = (lines) => ({ accepted: { lines }, stores: [] });
  const read = (after, before = []) =>
    acceptedWithUnsent({ before: look(before), after: look(after) }, isKey, false);

  it('give the keys that were never sent, without padding or a header', () => {
    expect(read(['id', ' e-1 ', 'e-2', ' e-9 '])).to.deep.equal({ keys: ['e-1', 'e-2', 'e-9'] });
  });

  it('are neither judged nor recorded if they are rows, or end with a footer', () => {
    for (const lines of [
      ['id,email', 'e-1,ada@example.org', 'e-2,bo@example.org'],
      ['e-1', 'e-2', '(2 rows)'],
    ]) {
      const { keys, problem } = read(lines);
      expect(keys).to.equal(null);
      expect(problem).to.include('bare keys').and.not.include('example.org');
    }
  });

  it('are owed from before the run if it sends most of those, not if it sends none, and are in doubt between', () => {
    const backlog = ['e-1', 'e-2', 'e-9'];
    expect(read(backlog, backlog)).to.deep.equal({ keys: backlog });
    expect(read(['e-8', 'e-1'], ['e-8'])).to.deep.equal({ keys: ['e-1'] });
    const mixed = ['e-1', 'e-8', 'e-9'];
    expect(read(mixed, mixed).problem).to.include('1 were sent and 2 others were not');
  });
});

describe('what is recorded of the values in an application', () => {
  it('is a number for each name of a part', () => {
    const lines = ['id\tsku', 'e-1\tgloves', 'e-1\that', ' e-2 \tgloves'];
    expect(storeLinesOf({ lines, unsure: [] }, isKey)).to.deep.equal({
      keys: ['e-1', 'e-1', 'e-2'],
      parts: [1, 2, 1],
    });
  });

  it('is a hash for the group of `order`', () => {
    const by = compile('body.email', messageVariableTypes);
    const [first, again, other] = ['ada', 'ada', 'bo'].map((name) =>
      groupFrom(by, { body: { email: `${name}@example.org` } }),
    );
    expect(first).to.equal(again).and.not.equal(other).and.not.include('example');
  });
});
