import { expect } from 'chai';
import { at, Story } from '../support/story.js';

describe('layouts in which an ack at the end proves little', () => {
  const mayHaveMoved = 'unknown sink>sink: it may have gone to an error or retry queue';
  let story, sink;

  beforeEach(() => {
    story = new Story();
    sink = story.start('sink', 'in');
  });

  it('a sink that calls a service: the reply is not the event', () => {
    const pricing = story.start('pricing', 'price');
    for (const [key, settlement] of [
      ['ok', 'acked'],
      ['bad', 'rejected'],
    ]) {
      const order = sink.take(story.emit(key));
      sink.handle(pricing.handle(order.send('price'), 'replies'));
      order.does(settlement, 'finished');
    }
    expect(story.judge()).to.deep.equal({ ok: 'succeeded', bad: 'failed sink>sink: rejected' });
  });

  it('a sink that publishes to an exchange whose bindings nobody saw', () => {
    const order = sink.take(story.emit('a'));
    order.send('order', { exchange: 'side' });
    order.does('acked', 'finished');
    sink.note({ kind: 'queueDeclared', queue: 'attic' });
    const withAttic = (depth) =>
      story.judge({ rules: { parked: ['attic'] }, queues: { attic: { depth } } }).a;
    expect([withAttic(0), withAttic(1)]).to.deep.equal(['succeeded', mayHaveMoved]);
  });

  it('a headers exchange with an error queue among its bindings, whose arguments were not seen', () => {
    sink.note({ kind: 'exchangeDeclared', exchange: 'by-status', detail: 'headers' });
    for (const queue of ['archive', 'errors'])
      sink.note({ kind: 'queueBound', exchange: 'by-status', queue });
    const order = sink.take(story.emit('a'));
    order.send('', { exchange: 'by-status' });
    order.does('acked', 'finished');
    const withDepths = (archive, errors) =>
      story.judge({ queues: { archive: { depth: archive }, errors: { depth: errors } } }).a;
    expect([withDepths(1, 0), withDepths(0, 1), withDepths(1, 1)]).to.deep.equal([
      'succeeded',
      mayHaveMoved,
      mayHaveMoved,
    ]);
  });

  it('an error queue that has a reader', () => {
    story.start('alerter', 'errors').handle(sink.handle(story.emit('a'), 'errors'));
    const withParked = (parked) => story.judge({ rules: { parked } }).a;
    expect([null, ['errors'], []].map(withParked)).to.deep.equal([
      mayHaveMoved,
      'failed sink>sink: parked',
      'succeeded',
    ]);
  });

  it("a store that is another end's", () => {
    story
      .start('mailer', 'mail')
      .take(sink.handle(story.emit('a'), 'mail'))
      .does('rejected', 'finished');
    const rules = { endsAt: [[at('sink')], [at('mailer')]] };
    expect(story.judge({ rules, stored: ['a'] }).a).to.equal('failed mailer>mailer: rejected');
  });

  it('a splitter, whose parts are neither duplicates nor retries of each other', () => {
    const splitter = story.start('splitter', 'whole');
    const split = (key, digests) => {
      const order = splitter.take(story.emit(key, 'whole'));
      const parts = digests.map((digest) => order.send('in', { digest }));
      order.does('acked', 'finished');
      return parts;
    };
    const missingTheFirst = ([first, ...rest]) => [sink.miss(first), rest.map((part) => sink.handle(part))];
    for (const part of split('whole', [1, 2, 3])) sink.handle(part);
    missingTheFirst(split('partial', [1, 2, 3]));
    missingTheFirst(split('retried', [1, 2, 1]));
    expect(story.judge()).to.deep.equal({
      whole: 'succeeded',
      partial: 'failed splitter>sink: drop',
      retried: 'succeeded recovered',
    });
  });

  it('a splitter with too many parts to search, which can succeed but is never called lost', () => {
    const splitter = story.start('splitter', 'whole');
    for (const [key, end] of [
      ['whole', (part) => sink.handle(part)],
      ['dropped', (part) => sink.miss(part)],
    ]) {
      const order = splitter.take(story.emit(key, 'whole'));
      for (let digest = 0; digest < 10_000; digest++) end(order.send('in', { digest }));
      order.does('acked', 'finished');
    }
    expect(story.judge()).to.deep.equal({
      whole: 'succeeded',
      dropped: 'unknown sink>sink: it has too many messages to tell where it stopped',
    });
  });

  it('a filter that sends some events nowhere', () => {
    const filter = story.start('filter', 'raw');
    sink.handle(filter.handle(story.emit('ok', 'raw'), 'in'));
    filter.follow(filter.handle(story.emit('astray', 'raw'), 'inn').row, 'returned');
    expect(story.judge({ rules: { mayEndAt: [at('filter')] } }).astray).to.equal(
      'failed filter>inn: unroutable',
    );
  });

  it('a worker whose shared loop hides which event it is sending', () => {
    const pump = story.start('pump', 'raw');
    const [first] = ['a', 'b'].map((key) => pump.take(story.emit(key, 'raw')).does('acked', 'finished'));
    for (const digest of [1, 2]) sink.handle(first.send('in', { digest }));
    expect(story.judge().b).to.equal('unknown pump>pump: what it sends cannot be traced to its cause');
  });

  it('a source that sends one key down two routes', () => {
    const shop = story.start('shop');
    for (const [key, digests] of [
      ['same', [1, 1]],
      ['different', [1, 2]],
    ]) {
      sink.handle(shop.send('in', [key], { digest: digests[0] }));
      shop.send('audit', [key], { digest: digests[1] });
    }
    expect(story.judge({ rules: { sources: null } })).to.deep.equal({
      same: 'succeeded',
      different: 'unknown shop>shop: its key was emitted more than once',
    });
  });
});
