import { expect } from 'chai';
import { Flag } from '#dist/schemas/observation.js';
import { at, Story } from '../support/story.js';

const unproven = (end) => `unknown ${end}>${end}: the work may or may not have been done`;

describe('what a store and an ack prove', () => {
  let story, sink;

  beforeEach(() => {
    story = new Story();
    sink = story.start('sink', 'in');
  });

  it('a store that two ends share does not speak for one that died', () => {
    const mailer = story.start('mailer', 'mail');
    mailer.handle(sink.handle(story.emit('a'), 'mail'));
    const judge = () =>
      story.judge({
        rules: { endsAt: [[at('sink')], [at('mailer')]] },
        stored: ['a'],
        final: { lateAckers: [] },
      }).a;
    expect(judge()).to.equal('succeeded');
    mailer.ending = 'killed';
    expect(judge()).to.equal(unproven('mailer'));
  });

  it('a line for each of those ends may be no repeat, and a third line is one', () => {
    story.start('mailer', 'mail').handle(sink.handle(story.emit('a'), 'mail'));
    const rules = { endsAt: [[at('sink')], [at('mailer')]] };
    const doubledWith = (lines) =>
      story.judgeWith({ rules, stored: Array(lines).fill('a') }).judgementOf('a').doubled;
    expect([1, 2, 3].map(doubledWith)).to.deep.equal(['no', 'maybe', 'yes']);
  });

  it('the same holds for an event that was refused at the entry, and stored all the same', () => {
    story.start('mailer', 'mail');
    story.workload.follow(story.workload.send('in', ['a'], { flags: ['confirming'] }).row, 'refused');
    const rules = { endsAt: [[at('sink')], [at('mailer')]] };
    const doubledWith = (lines) =>
      story.judgeWith({ rules, stored: Array(lines).fill('a') }).judgementOf('a').doubled;
    expect([1, 2, 3].map(doubledWith)).to.deep.equal(['no', 'maybe', 'yes']);
  });

  it('a worker whose socket ends under a supervisor has died, and one that the broker cut off has not', () => {
    sink.handle(story.emit('a'));
    sink.note({ kind: 'severed' });
    expect(story.judge({ final: { lateAckers: [] } }).a).to.equal('succeeded');
    sink.note({ kind: 'severed', flags: Flag.hungUp });
    sink.handle(story.emit('b'));
    expect(story.judge({ final: { lateAckers: [] } })).to.deep.equal({ a: unproven('sink'), b: 'succeeded' });
  });

  it('an end that publishes at times may have moved an event into a connection that had just broken', () => {
    sink.handle(story.emit('audited'), 'audit');
    story.start('auditor', 'audit');
    sink.note({ kind: 'severed' });
    sink.take(story.emit('a'), { flags: ['wire', 'afterBreak'] }).does('acked');
    sink.take(story.emit('b'), { flags: ['wire'] }).does('acked');
    expect(story.judge()).to.include({
      a: 'unknown sink>sink: it may have gone to an error or retry queue',
      b: 'succeeded',
    });
  });

  it('a component that may filter may have passed an event into a connection that had just broken', () => {
    const filter = story.start('filter', 'raw');
    sink.handle(filter.handle(story.emit('passed', 'raw'), 'in'));
    filter.note({ kind: 'severed' });
    filter.take(story.emit('a', 'raw'), { flags: ['wire', 'afterBreak'] }).does('acked');
    filter.take(story.emit('b', 'raw'), { flags: ['wire'] }).does('acked');
    expect(story.judge({ rules: { mayEndAt: [at('filter')] } })).to.include({
      a: unproven('filter'),
      b: 'succeeded filtered',
    });
  });

  it('two names for the rows of one message may be a repeat only if it came twice', () => {
    sink.handle(story.emit('once'));
    const message = story.emit('twice');
    for (const copy of [message, message]) sink.handle(copy);
    const stored = ['once', 'twice'].flatMap((key) => [1, 2].map((name) => [key, name]));
    const doubledWith = (parts) =>
      [...story.judgeWith({ stored, parts }).judgements()].map(([, { doubled }]) => doubled);
    expect([undefined, 2].map(doubledWith)).to.deep.equal([
      ['no', 'maybe'],
      ['no', 'no'],
    ]);
    expect(doubledWith(1)[1]).to.equal('yes');
  });

  it('an end that reads one message from two queues must handle both copies', () => {
    sink.consumes('mail').note({ kind: 'exchangeDeclared', exchange: 'orders', detail: 'fanout' });
    for (const queue of ['in', 'mail']) sink.note({ kind: 'queueBound', exchange: 'orders', queue });
    for (const [key, settlement] of Object.entries({ both: 'acked', one: 'rejected' })) {
      const message = story.workload.send('', [key], { exchange: 'orders' });
      sink.handle({ ...message, queue: 'in' });
      sink.take({ ...message, queue: 'mail' }).does(settlement, 'finished');
    }
    expect(story.judge().one).to.match(/^unknown/);
    expect(story.judge({ parts: 2 })).to.deep.equal({ both: 'succeeded', one: 'failed sink>sink: rejected' });
  });
});

describe('the parts of an event in a wider layout', () => {
  let story, splitter, sink;

  function split(key, queue) {
    const order = splitter.take(story.emit(key));
    const parts = [1, 2, 3].map((digest) => order.send(queue, { digest }));
    order.does('acked', 'finished');
    return parts;
  }

  beforeEach(() => {
    story = new Story();
    [splitter, sink] = [story.start('splitter', 'in'), story.start('sink', 'out')];
  });

  it('are counted though the end sends news of each back to the splitter', () => {
    splitter.consumes('status');
    const handle = (part) => splitter.handle(sink.handle(part, 'status'));
    split('whole', 'out').forEach(handle);
    const [first, ...rest] = split('partial', 'out');
    sink.miss(first);
    rest.forEach(handle);
    expect(story.judge()).to.deep.equal({ whole: 'succeeded', partial: 'failed splitter>sink: drop' });
  });

  it('may be gathered into one message for each of two ends', () => {
    const [gather, mailer] = [story.start('gather', 'parts'), story.start('mailer', 'mail')];
    for (const count of [2, 3, 4]) {
      const order = splitter.take(story.emit(`of ${count}`));
      const [last, ...rest] = Array.from({ length: count }, (_, digest) => order.send('parts', { digest }));
      order.does('acked', 'finished');
      for (const part of rest) gather.handle(part);
      const whole = gather.take(last);
      sink.handle(whole.send('out', { digest: 10 }));
      mailer.handle(whole.send('mail', { digest: 11 }));
      whole.does('acked', 'finished');
    }
    const outcomes = story.judge({ rules: { endsAt: [[at('sink')], [at('mailer')]] } });
    expect(Object.values(outcomes)).to.deep.equal(Array(3).fill('succeeded'));
  });

  it('may be gathered though they have the same body, and differ only in a header', () => {
    const gather = story.start('gather', 'parts');
    const order = splitter.take(story.emit('a'));
    const [last, ...rest] = [1, 1, 1].map((digest) => order.send('parts', { digest }));
    order.does('acked', 'finished');
    for (const part of rest) gather.handle(part);
    sink.handle(gather.handle(last, 'out'));
    expect(story.judge()).to.deep.equal({ a: 'succeeded' });
  });

  it('may be shared among the instances of a relay, and then gathered', () => {
    const relays = [1, 2, 3].map(() => story.start('relay', 'parts'));
    const gather = story.start('gather', 'picked');
    const [last, ...rest] = split('a', 'parts').map((part, digest) => {
      const delivery = relays[digest].take(part);
      const sent = delivery.send('picked', { digest });
      delivery.does('acked', 'finished');
      return sent;
    });
    for (const part of rest) gather.handle(part);
    sink.handle(gather.handle(last, 'out'));
    expect(story.judge()).to.deep.equal({ a: 'succeeded' });
  });

  it('may have died with a component that gathers them, unless it stores each before its ack', () => {
    const gather = story.start('gather', 'parts');
    const [first, second, last] = split('whole', 'parts');
    for (const part of [first, second]) gather.handle(part);
    sink.handle(gather.handle(last, 'out'));
    const [held, ...rest] = split('partial', 'parts');
    gather.handle(held);
    gather.ending = 'killed';
    const successor = story.start('gather', 'parts');
    successor.handle(rest[0]);
    sink.handle(successor.handle(rest[1], 'out'));
    expect([[], ['gather']].map((lateAckers) => story.judge({ final: { lateAckers } }))).to.deep.equal([
      { whole: 'succeeded', partial: 'unknown gather>gather: a part was acked, and may have died in memory' },
      { whole: 'succeeded', partial: 'succeeded' },
    ]);
  });
});

describe('a source that sends one key several times', () => {
  function outcomeOf(digests, options) {
    const story = new Story();
    const [job, sink] = [story.start('job'), story.start('sink', 'in')];
    for (const digest of digests) sink.handle(job.send('in', ['a'], { digest }));
    return story.judge({ rules: { sources: ['job'] }, ...options }).a;
  }

  it('has sent one event if `accepted` lists it and the body is the same, or if `parts` says so', () => {
    const final = { accepted: new Set(['a']) };
    const repeated = 'unknown job>job: its key was emitted more than once';
    expect([outcomeOf([1, 1]), outcomeOf([1, 2], { final })]).to.deep.equal([repeated, repeated]);
    expect([outcomeOf([1, 1], { final }), outcomeOf([1, 2], { parts: 2 })]).to.deep.equal([
      'succeeded duplicated',
      'succeeded',
    ]);
  });
});

describe('an HTTP entry that answers 2xx and sends nothing', () => {
  it('has lost the event, unless `mayEndAt` names it and `accepted` leaves the event out', () => {
    const story = new Story();
    for (const key of ['sent', 'ignored'])
      story.workload.follow(
        story.workload.send('api:80', [key], { flags: ['http', 'confirming'] }).row,
        'confirmed',
      );
    story.start('sink', 'in').handle(story.start('api').send('in', ['sent']));
    const outcomeWith = (mayEndAt, accepted) =>
      story.judge({ rules: { mayEndAt }, final: { accepted: accepted && new Set(accepted) } }).ignored;
    const lost = 'neverEntered workload>api:80: accepted with nothing sent';
    expect([
      outcomeWith([], ['sent']),
      outcomeWith([at('api')], ['sent', 'ignored']),
      outcomeWith([at('api')]),
      outcomeWith([at('api')], ['sent']),
    ]).to.deep.equal([
      lost,
      lost,
      'unknown api>api: the entry sent nothing, which may be right',
      'succeeded filtered',
    ]);
  });
});
