import { expect } from 'chai';
import fc from 'fast-check';
import { randomFrom } from '../support/model-run.js';
import { at, Story } from '../support/story.js';

// splitter ─► relay ─► sink
describe('the parts of an event', () => {
  let story, splitter, relay, sink, stamp;

  /** Returns the parts. Every send has a new body, as if it held a timestamp. */
  function split(delivery, count) {
    return Array.from({ length: count }, () => delivery.send('parts', { digest: ++stamp }));
  }

  function partsOf(key, count) {
    const order = splitter.take(story.emit(key));
    const parts = split(order, count);
    order.does('acked', 'finished');
    return parts;
  }

  function forward(part) {
    const delivery = relay.take(part);
    const sent = delivery.send('out', { digest: ++stamp });
    delivery.does('acked', 'finished');
    return sent;
  }

  const deliver = (parts) => parts.forEach((part) => sink.handle(forward(part)));

  function begin() {
    [story, stamp] = [new Story(), 0];
    [splitter, relay, sink] = [
      story.start('splitter', 'in'),
      story.start('relay', 'parts'),
      story.start('sink', 'out'),
    ];
  }

  beforeEach(() => {
    begin();
    deliver(partsOf('two', 2));
    deliver(partsOf('four', 4));
  });

  it('may differ in number from event to event', () => {
    expect(story.judge()).to.deep.equal({ two: 'succeeded', four: 'succeeded' });
  });

  it('must each get past every hop, whatever the store says', () => {
    const [first, ...rest] = partsOf('a', 3);
    sink.miss(forward(first));
    deliver(rest);
    expect(story.judge({ stored: ['two', 'four', 'a'] }).a).to.equal('failed relay>sink: drop');
  });

  for (const adapter of ['probe', 'proxy']) {
    it(`are all counted if the splitter first put the event back for a retry, with the ${adapter}`, () => {
      const seenAs = adapter === 'proxy' ? { parents: [], flags: ['wire'] } : {};
      const first = splitter.take(story.emit('a'));
      const retry = first.send('in', seenAs);
      first.does('acked', 'finished');
      const second = splitter.take(retry);
      const parts = [1, 2].map(() => second.send('parts', { ...seenAs, digest: ++stamp }));
      second.does('acked', 'finished');
      deliver(parts);
      const outcomeWith = (...names) => story.judge({ stored: names.map((name) => ['a', name]) }).a;
      expect(outcomeWith(1, 2)).to.match(/^succeeded/);
      expect(outcomeWith(1)).to.equal('failed sink>sink: acked but not stored');
    });
  }

  describe('when a worker sends its result, loses its connection before the ack, and never comes back', () => {
    const stuckIn = (queue) => ({ queues: { [queue]: { depth: 1, consumers: 0 } } });

    it('have got through, if it passes on one for one', () => {
      const delivery = relay.take(partsOf('a', 1)[0]);
      sink.handle(delivery.send('out'));
      delivery.does('abandoned', 'finished');
      expect(story.judge(stuckIn('parts')).a).to.match(/^succeeded/);
    });

    it('are in doubt if it splits, until their number is stated', () => {
      const order = splitter.take(story.emit('a'));
      deliver(split(order, 2));
      order.does('abandoned', 'finished');
      const [unstated, two, three] = [undefined, 2, 3].map(
        (parts) => story.judge({ ...stuckIn('in'), parts }).a,
      );
      expect(unstated).to.equal('unknown workload>workload: it was split, and a part may be missing');
      expect(two).to.match(/^succeeded/);
      expect(three).to.match(/^(failed|neverEntered) workload>splitter: no consumer/);
    });
  });

  it('may stop only where `mayEndAt` allows', () => {
    const [first, ...rest] = partsOf('a', 3);
    relay.handle(first);
    deliver(rest);
    expect([story.judge().a, story.judge({ rules: { mayEndAt: [at('relay')] } }).a]).to.deep.equal([
      'unknown relay>relay: a part was acked, and not passed on',
      'succeeded',
    ]);
  });

  it('may not stop there if it was acked just after another connection broke, since it may have been sent into that', () => {
    const [first, ...rest] = partsOf('a', 3);
    deliver(rest);
    relay.note({ kind: 'severed' });
    relay.take(first, { flags: ['wire', 'afterBreak'] }).does('acked');
    expect(story.judge({ rules: { mayEndAt: [at('relay')] } }).a).to.equal(
      'failed relay>relay: connection or channel lost',
    );
  });

  it('may be put together again', () => {
    begin();
    for (const key of ['a', 'b']) {
      const [last, ...rest] = partsOf(key, 3);
      for (const part of rest) relay.handle(part);
      deliver([last]);
    }
    expect(story.judge()).to.deep.equal({ a: 'succeeded', b: 'succeeded' });
  });

  it('are in doubt if their splitter died after its ack, with fewer sent than it has for others', () => {
    deliver(split(splitter.take(story.emit('a')).does('acked'), 3));
    splitter.ending = 'killed';
    expect(story.judge().a).to.equal('unknown splitter>splitter: it was split, and a part may be missing');
    expect([3, 4].map((parts) => story.judge({ parts }).a)).to.deep.equal([
      'succeeded',
      'failed splitter>splitter: kill',
    ]);
  });

  it('must each be handled, even by an end that died', () => {
    const [first, second] = partsOf('a', 2).map(forward);
    sink.take(first).does('acked');
    sink.ending = 'killed';
    story.start('sink', 'out').handle(second);
    expect(story.judge().a).to.equal('unknown sink>sink: the work may or may not have been done');
  });

  it('are not vouched for by one line in the store, if the end that acked them died', () => {
    sink.ending = 'killed';
    const outcomeWith = (lateAckers) => story.judge({ stored: ['two', 'four'], final: { lateAckers } }).four;
    expect([[], ['sink']].map(outcomeWith)).to.deep.equal([
      'unknown sink>sink: the work may or may not have been done',
      'succeeded',
    ]);
  });

  it('are counted in a store that names them', () => {
    const stored = [
      ['two', 1],
      ['two', 2],
      ['two', 2],
      ['four', 1],
      ['four', 2],
      ['four', 3],
    ];
    const judged = [...story.judgeWith({ stored }).judgements()];
    expect(judged.map(([key, { outcome, doubled }]) => [key, outcome.loss?.cause, doubled])).to.deep.equal([
      ['two', undefined, 'yes'],
      ['four', 'acked but not stored', 'no'],
    ]);
  });

  it('can not be told from repeats in a store that prints a bare key for each', () => {
    const doubledWith = (lines, parts) =>
      story.judgeWith({ stored: ['two', 'two', ...Array(lines).fill('four')], parts }).judgementOf('four')
        .doubled;
    expect([doubledWith(4), doubledWith(5), doubledWith(4, 4)]).to.deep.equal(['maybe', 'yes', 'no']);
  });

  it('are in doubt where such a store has too few lines', () => {
    expect(story.judge({ stored: ['two', 'four', 'four', 'four', 'four'] })).to.deep.equal({
      two: 'unknown sink>sink: it was split, and a part may be missing',
      four: 'succeeded',
    });
  });

  it('are never all said to have arrived when one did not, or the other way round, under kills and drops', () => {
    const seen = new Set();
    const property = fc.property(fc.nat(), (seed) => {
      const random = randomFrom(seed);
      const truth = new Map();
      begin();
      for (let number = 0; number < 12; number++) {
        const [key, count, arrived] = [`k${number}`, 1 + random.below(4), new Set()];
        const carry = (part, index) => {
          if (random.chance(0.04)) return relay.miss(part);
          const sent = forward(part);
          if (random.chance(0.04)) return sink.miss(sent);
          sink.handle(sent);
          return arrived.add(index);
        };
        const message = story.emit(key);
        const isCutShort = random.chance(0.2);
        if (isCutShort) {
          split(splitter.take(message), random.below(count + 1)).forEach(carry);
          splitter.ending = 'killed';
          splitter = story.start('splitter', 'in');
        }
        const order = splitter.take(message, { flags: isCutShort ? ['redelivered'] : [] });
        const parts = split(order, count);
        order.does('acked', 'finished');
        parts.forEach(carry);
        truth.set(key, { isWhole: arrived.size === count, isCutShort });
      }
      for (const [key, words] of Object.entries(story.judge())) {
        const [{ isWhole, isCutShort }, [kind]] = [truth.get(key), words.split(' ')];
        seen.add(kind);
        expect(kind, `${key}: ${words}`).to.be.oneOf([isWhole ? 'succeeded' : 'failed', 'unknown']);
        if (isWhole && !isCutShort) expect(kind, key).to.equal('succeeded');
      }
    });
    fc.assert(property, { seed: 1300, numRuns: Number(process.env.PROPERTY_RUNS ?? 100) });
    expect([...seen]).to.include.members(['succeeded', 'failed']);
  });
});

describe('a router that dies over a message to one alternative, and then chooses the other', () => {
  function outcomeAfter(usual) {
    const story = new Story();
    const [router, approved, declined] = [
      story.start('router', 'in'),
      story.start('approved', 'approved'),
      story.start('declined', 'declined'),
    ];
    const ends = { approved, declined };
    function route(delivery, queues) {
      for (const [digest, queue] of queues.entries()) ends[queue].handle(delivery.send(queue, { digest }));
      delivery.does('acked', 'finished');
    }
    route(router.take(story.emit('usual')), usual);
    const order = story.emit('a');
    const first = router.take(order);
    first.send('approved', { digest: 7, flags: ['withheld'], fault: 'kill#1' });
    router.ending = 'killed';
    route(story.start('router', 'in').take(order, { flags: ['redelivered'] }), ['declined']);
    return story.judge({ rules: { endsAt: [[at('approved'), at('declined')]] } }).a;
  }

  it('has lost nothing, unless it usually sends to both', () => {
    expect(outcomeAfter(['approved'])).to.match(/^succeeded/);
    expect(outcomeAfter(['approved', 'declined'])).not.to.match(/^succeeded/);
  });
});
