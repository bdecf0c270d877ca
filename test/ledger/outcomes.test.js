import { expect } from 'chai';
import { Flag } from '#dist/schemas/observation.js';
import { at, Story } from '../support/story.js';

describe('the class of a lifecycle', () => {
  let story, billing, sink;
  const toSink = (key) => billing.handle(story.emit(key), 'out');

  beforeEach(() => {
    story = new Story();
    billing = story.start('billing', 'in');
    sink = story.start('sink', 'out');
    sink.handle(toSink('ok'));
  });

  /**
   * Judges the story, checks that its one healthy lifecycle still succeeded, and returns the outcomes of the others.
   */
  function outcomes(options) {
    const { ok, ...rest } = story.judge(options);
    expect(ok).to.equal('succeeded');
    return rest;
  }

  it('has nothing to say of an empty run', () => {
    expect(new Story().judge()).to.deep.equal({});
  });

  it('leaves out an event that began before every process was followed, unless a fault hit it', () => {
    const till = story.start('till');
    const forward = (key) => billing.handle(till.send('in', [key]), 'out');
    forward('ended unseen');
    sink.miss(forward('dropped'));
    const followedMs = story.nowMs;
    forward('vanished');
    expect(story.judge({ followedMs, rules: { sources: ['till'] } })).to.deep.equal({
      dropped: 'failed billing>sink: drop',
      vanished: 'failed billing>sink: unexplained',
    });
  });

  it('does not let a duplicate make up for a drop', () => {
    sink.miss(toSink('a'));
    const message = toSink('b');
    sink.handle(message);
    sink.take(message, { flags: ['redelivered'] }).does('acked', 'finished');
    expect(outcomes()).to.deep.equal({ a: 'failed billing>sink: drop', b: 'succeeded duplicated recovered' });
  });

  it('counts a refused publish apart, and an event that nobody got as never entered', () => {
    const refused = story.workload.send('in', ['a'], { flags: ['confirming'] });
    story.workload.follow(refused.row, 'refused');
    billing.miss(story.emit('b'));
    story.workload.follow(story.emit('c', 'nowhere').row, 'returned');
    expect(outcomes()).to.deep.equal({
      a: 'refused',
      b: 'neverEntered workload>billing: drop',
      c: 'neverEntered workload>nowhere: unroutable',
    });
  });

  it('tells a worker that swallowed an event from one that was killed over it', () => {
    billing.handle(story.emit('a'));
    billing.take(story.emit('b')).does('acked');
    billing.take(story.emit('c')).does('rejected', 'finished');
    billing.take(story.emit('d')).does('acked', 'threw');
    billing.ending = 'killed';
    expect(outcomes()).to.deep.equal({
      a: 'failed billing>billing: acked with nothing sent',
      b: 'failed billing>billing: kill',
      c: 'failed billing>billing: rejected',
      d: 'failed billing>billing: handler error',
    });
  });

  it('blames a killed sender for a publish that never arrived', () => {
    toSink('a');
    billing.ending = 'killed';
    expect(outcomes()).to.deep.equal({ a: 'failed billing>billing: kill' });
  });

  it('leaves a queued event open if its queue has a live consumer, and calls it lost if not', () => {
    toSink('a');
    expect(outcomes({ queues: { out: { depth: 1 } } })).to.deep.equal({
      a: 'unknown billing>sink: still queued',
    });
    expect(outcomes({ queues: { out: { depth: 1, consumers: 0 } } })).to.deep.equal({
      a: 'failed billing>sink: no consumer',
    });
  });

  it('leaves open a delivery that is never settled, and one that was moving during the last look', () => {
    billing.take(story.emit('a')).does('finished');
    billing.movingFrom = billing.rows.length;
    toSink('b');
    expect(outcomes()).to.deep.equal({
      a: 'unknown billing>billing: still being handled',
      b: 'unknown billing>billing: still moving',
    });
  });

  it('does not call lost what a consumer with no adapter took', () => {
    story.emit('a', 'elsewhere');
    const { a } = story.judge({ queues: { elsewhere: { consumers: 1 } } });
    expect(a).to.equal('unknown workload>elsewhere: its consumer has no adapter');
  });

  it('marks as late what finished after `within`', () => {
    const message = toSink('a');
    story.nowMs += 10_001;
    sink.handle(message);
    expect(outcomes()).to.deep.equal({ a: 'succeeded late' });
  });

  it('refuses to merge two events with one key', () => {
    sink.handle(toSink('a'));
    sink.miss(toSink('a'));
    expect(outcomes()).to.deep.equal({ a: 'unknown workload>workload: its key was emitted more than once' });
  });

  describe('at a sink that dies', () => {
    const doubt = 'unknown sink>sink: the work may or may not have been done';
    let dying;

    beforeEach(() => {
      dying = story.start('sink', 'out');
      dying.take(toSink('early')).does('acked');
      dying.take(toSink('finished')).does('acked', 'finished');
      dying.take(toSink('unacked'));
      dying.take(toSink('put aside'), { flags: ['autoAck'] }).does('finished');
      Object.assign(dying.take(toSink('awaited'), { flags: ['autoAck'] }), { waited: true }).does('finished');
      dying.ending = 'killed';
    });

    it('is open unless the work was seen to end', () => {
      expect(outcomes()).to.deep.equal({
        early: doubt,
        finished: 'succeeded',
        unacked: doubt,
        'put aside': doubt,
        awaited: 'succeeded',
      });
    });

    it('is open for all that it took, if it is known to ack early', () => {
      expect(new Set(Object.values(outcomes({ rules: { earlyAckers: ['sink'] } })))).to.deep.equal(
        new Set([doubt]),
      );
    });

    it('follows the store over the acks', () => {
      expect(outcomes({ stored: ['ok', 'early', 'unacked'] })).to.deep.equal({
        early: 'succeeded',
        finished: 'failed sink>sink: kill',
        unacked: 'succeeded',
        'put aside': 'failed sink>sink: kill',
        awaited: 'failed sink>sink: kill',
      });
    });
  });

  it('does not judge a stored key that its end provably never got', () => {
    sink.miss(toSink('a'));
    sink.handle(toSink('b'));
    expect(outcomes({ stored: ['ok', 'a'] })).to.deep.equal({
      a: 'unknown sink>sink: it is stored, though no end got it',
      b: 'failed sink>sink: acked but not stored',
    });
  });

  it('fails an invalid result, and leaves open one that could not be checked', () => {
    sink.take(toSink('a'), { flags: ['invalid'] }).does('acked', 'finished');
    sink.take(toSink('b'), { flags: ['unchecked'] }).does('acked', 'finished');
    expect(outcomes()).to.deep.equal({
      a: 'failed sink>sink: invalid result',
      b: 'unknown sink>sink: an expression could not be evaluated',
    });
  });

  describe('with error and retry queues', () => {
    const declareRetry = () =>
      sink.note({ kind: 'queueDeclared', queue: 'wait', routingKey: 'out', flags: Flag.deadLetters });

    it('fails what is acked on its way to an error queue', () => {
      sink.handle(toSink('a'), 'orders.errors');
      billing.handle(story.emit('b'), 'attic');
      const queues = { 'orders.errors': { depth: 1 }, attic: { depth: 1 } };
      expect(outcomes({ queues, rules: { parked: ['*.errors', 'att?c'] } })).to.deep.equal({
        a: 'failed sink>sink: parked',
        b: 'failed billing>billing: parked',
      });
      expect(outcomes({ queues }).a).to.equal('failed sink>sink: parked');
      expect(outcomes({ queues, rules: { parked: [] } }).a).to.equal('succeeded');
    });

    it('does not take a move to a retry queue for handling', () => {
      declareRetry();
      sink.handle(toSink('waiting'), 'wait');
      const again = sink.handle(toSink('retried'), 'wait');
      sink.take({ ...again, queue: 'out' }, { flags: ['deadLettered'] }).does('acked', 'finished');
      expect(outcomes({ queues: { wait: { depth: 1 } } })).to.deep.equal({
        waiting: 'unknown sink>sink: held in a delay queue or exchange',
        retried: 'succeeded recovered',
      });
    });

    it('follows a rejection to its dead-letter queue', () => {
      sink.note({ kind: 'queueDeclared', queue: 'out', routingKey: 'dlq', flags: Flag.deadLetters });
      sink.note({ kind: 'queueDeclared', queue: 'dlq' });
      sink.take(toSink('a')).does('rejected', 'finished');
      expect(outcomes({ queues: { dlq: { depth: 1 } } })).to.deep.equal({ a: 'failed sink>sink: parked' });
    });
  });

  describe('with a filter', () => {
    const rules = { mayEndAt: [at('billing', 'body.test', 0)] };

    it('lets only the events that match the condition stop', () => {
      billing.take(story.emit('a'), { matches: 1 }).does('acked', 'finished');
      billing.take(story.emit('b')).does('acked', 'finished');
      billing.take(story.emit('c'), { undecided: 1 }).does('acked', 'finished');
      expect(outcomes({ rules })).to.deep.equal({
        a: 'succeeded filtered',
        b: 'failed billing>billing: acked with nothing sent',
        c: 'unknown billing>billing: an expression could not be evaluated',
      });
    });

    it('does not excuse an event that was sent on and then dropped, or killed in hand', () => {
      sink.miss(toSink('a'));
      billing.take(story.emit('b')).does('acked');
      billing.ending = 'killed';
      expect(outcomes({ rules: { mayEndAt: [at('billing')] } })).to.deep.equal({
        a: 'failed billing>sink: drop',
        b: 'unknown billing>billing: the work may or may not have been done',
      });
    });

    it('lets a router send an event to a side branch that may end', () => {
      story.start('spam', 'junk').handle(billing.handle(story.emit('a'), 'junk'));
      expect(outcomes({ rules: { mayEndAt: [at('spam')] } })).to.deep.equal({ a: 'succeeded filtered' });
      expect(outcomes()).to.deep.equal({ a: 'failed billing>billing: acked with nothing sent' });
    });
  });

  describe('with observations missing', () => {
    const without = (process, index) =>
      story.processes
        .flatMap((other) => other.batches(1).filter((_, place) => other !== process || place !== index))
        .map((batch) => [batch, batch.sentAtMs]);

    it('infers a step from the one after it', () => {
      const first = billing.rows.length;
      sink.handle(toSink('a'));
      for (const index of [first, first + 1])
        expect(outcomes({ arrivals: without(billing, index) })).to.deep.equal({ a: 'succeeded' });
    });

    it('does not take a gap for a loss', () => {
      const message = toSink('a');
      sink.take(message).does('finished');
      expect(
        outcomes({
          arrivals: without(sink, sink.rows.length - 1).filter(
            ([batch]) => batch.incarnation !== sink.id || batch.first < 4,
          ),
        }),
      ).to.deep.equal({
        a: 'unknown sink>sink: observations are missing',
      });
    });
  });
});
