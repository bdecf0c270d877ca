import { expect } from 'chai';
import { Follower } from '#dist/adapters/model/follower.js';
import { metamodelOf } from '../support/metamodel.js';

const notes = metamodelOf('name: notes\nclasses: { Note: { attributes: { text: string } } }');
const note = { $class: 'Note', id: 'a', text: 'one' };
const change = {
  op: 'add',
  metamodel: notes.label,
  class: 'Note',
  payload: notes.classNamed('Note').encode(note),
  version: 1,
  sequence: 1,
};

/** What a subscriber is told of one notification, and the leases that were asked for. */
async function follow(fields) {
  const [told, requests] = [[], []];
  const follower = new Follower(
    {},
    async (request) => requests.push(request),
    (news) => told.push(news),
  );
  await follower.start();
  try {
    follower.take({
      subscription: requests[0].id,
      stream: 's',
      number: 0,
      part: 'snapshot',
      metamodels: [JSON.stringify(notes.descriptor)],
      changes: [change],
      ...fields,
    });
    return { told: [...told], leasesMs: requests.map(({ expiresInMs }) => expiresInMs) };
  } finally {
    follower.stop('the test is over');
  }
}

describe("a model client's subscription", () => {
  it('tells of the start and of each element', async () => {
    expect((await follow({})).told).to.deep.equal([
      { kind: 'start' },
      { kind: 'snapshot', element: note, version: 1, sequence: 1 },
    ]);
  });

  it('starts afresh when it lacks a metamodel', async () => {
    expect(await follow({ metamodels: [] })).to.deep.equal({ told: [], leasesMs: [30_000, 0, 30_000] });
  });

  for (const [what, fields] of Object.entries({
    'a torn payload': { changes: [change, { ...change, payload: change.payload.subarray(0, 3) }] },
    'an unknown class': { changes: [{ ...change, class: 'Memo' }] },
    'a metamodel that is no JSON': { metamodels: ['{'] },
  })) {
    it(`ends with a reason, and throws nothing, on ${what}`, async () => {
      const { told, leasesMs } = await follow(fields);
      expect(told.map(({ kind }) => kind)).to.deep.equal(['end']);
      expect(told[0].reason).to.match(/^a notification could not be read: ./);
      expect(leasesMs).to.deep.equal([30_000, 0]);
    });
  }
});
