import { expect } from 'chai';
import fc from 'fast-check';
import { maxReadBytes } from '#dist/adapters/proxy/postgres/message-stream.js';
import { maxNames } from '#dist/adapters/proxy/postgres/names.js';
import { maxPendingRequests } from '#dist/adapters/proxy/postgres/pipeline.js';
import {
  binaryCopyHeader,
  damagedConversation,
  isConversationRefused,
  loggedIn,
} from '../../support/postgres-fuzz.js';
import {
  bind,
  bytes,
  copyData,
  copyDone,
  execute,
  extended,
  int16,
  int32,
  message,
  parse,
  query,
  sized,
  sync,
} from '../../support/postgres-wire.js';

const tag = (text) => message('C', text, '\0');
const [parsed, bound, ready] = [message('1'), message('2'), message('Z', 'I')];
const outcomes = ({ settled }) =>
  settled.map(
    ({ operation: { kind, isPartlyUnread }, ending }) => `${kind}${isPartlyUnread ? '?' : ''} ${ending}`,
  );

describe("The readers of PostgreSQL's protocol", () => {
  const huge = Buffer.alloc(maxReadBytes + 1, 'x');

  it('forward damaged traffic unchanged or refuse it, and never settle an operation twice', () => {
    const counts = { true: 0, false: 0 };
    fc.assert(
      fc.property(damagedConversation, (input) => {
        counts[isConversationRefused(input)]++;
      }),
      { seed: 15, numRuns: 600 },
    );
    expect(Math.min(counts.true, counts.false)).to.be.above(30);
  });

  it('refuse a length that PostgreSQL refuses, on its header alone', () => {
    for (const [type, length] of [
      ['Q', 2 ** 30],
      ['E', 10_001],
      ['p', 65_536],
      ['S', 3],
      ['B', -1],
    ])
      expect(() => loggedIn().feed('toServer', bytes(type, int32(length))), type).to.throw(/^a message/);
  });

  it('keep nothing of a row or of COPY data that is still coming', () => {
    for (const [direction, type] of [
      ['toClient', 'D'],
      ['toClient', 'd'],
      ['toServer', 'd'],
    ]) {
      const wire = loggedIn();
      wire.feed(direction, bytes(type, int32(1e9), 'start'));
      expect(bytes(wire[direction])).to.have.length(10);
    }
  });

  it('pass a statement or a Bind that is too long, as a write that is partly unread', () => {
    const wire = loggedIn();
    const sent = Buffer.concat([extended('insert into t values ($1)', [huge]), sync, query(huge)]);
    wire.feed('toServer', sent);
    wire.feed(
      'toClient',
      bytes(parsed, bound, tag('INSERT 0 1'), ready, tag('SELECT 1'), tag('UPDATE 1'), ready),
    );
    expect(outcomes(wire)).to.deep.equal(['insert? committed', 'function? committed', 'function? committed']);
    expect(Buffer.concat(wire.toServer).equals(sent)).to.equal(true);
  });

  it('skip a COPY row that is too long, and read the next', () => {
    const binary = [binaryCopyHeader, int16(1), sized(huge), int16(1), sized('a')];
    for (const [format, data] of [
      ['text', [huge, '\na\n']],
      ['binary', binary],
    ]) {
      const wire = loggedIn();
      wire.feed(
        'toServer',
        bytes(query(`copy t (id) from stdin (format ${format})`), data.map(copyData), copyDone),
      );
      wire.feed('toClient', bytes(message('G'), tag('COPY 2'), ready));
      expect(outcomes(wire)).to.deep.equal(['insert? committed']);
      expect(wire.settled[0].operation.rows).to.deep.equal([[], [['id', 'a']]]);
    }
  });

  it('take a statement that they had to forget for an unread write', () => {
    const wire = loggedIn();
    for (let name = 0; name <= maxNames; name++) {
      wire.feed('toServer', parse('delete from t', `s${name}`));
      wire.feed('toClient', parsed);
    }
    wire.feed('toServer', bytes(bind([], 's0'), execute(), bind([], 's1'), execute(), sync));
    wire.feed('toClient', bytes(bound, tag('DELETE 1'), bound, tag('DELETE 1'), ready));
    expect(outcomes(wire)).to.deep.equal(['function? committed', 'delete committed']);
  });

  for (const [name, direction, stream] of [
    ['a pipeline is too deep', 'toServer', Buffer.alloc(5 * maxPendingRequests, sync)],
    ['an answer fits no request', 'toClient', bound],
  ])
    it(`say that they cannot read on when ${name}, and go on forwarding`, () => {
      const wire = loggedIn();
      wire.feed('toServer', query('delete from t'));
      wire.toServer.length = 0;
      wire.feed(direction, bytes(stream, stream));
      expect([outcomes(wire), wire.unreadable.length]).to.deep.equal([['delete unknown'], 1]);
      expect(Buffer.concat(wire[direction])).to.have.length(2 * stream.length);
    });
});
