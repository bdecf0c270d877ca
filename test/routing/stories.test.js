import { expect } from 'chai';
import { declarationOf } from '#dist/rabbitmq/model/declarations.js';
import { Method } from '#dist/rabbitmq/model/methods.js';
import { Story } from '../support/story.js';

describe('what the broker did to a message', () => {
  let story, sink;

  beforeEach(() => {
    story = new Story();
    sink = story.start('sink', 'in');
  });

  const declare = (method, fields) => sink.note(declarationOf(Method[method], fields));
  const lossOf = (scene) => story.judgeWith(scene).outcomeOf('a').loss;
  const later = () => (story.nowMs += 1000);

  function emit(key, routingKey, fields) {
    const message = story.workload.send(routingKey, [key], fields);
    story.workload.follow(message.row, 'confirmed');
    return { ...message, queue: 'in' };
  }

  it('goes by the bindings of its time', () => {
    const binding = { queue: 'in', exchange: 'amq.direct', routingKey: 'new' };
    const send = (key) => (later(), emit(key, 'new', { exchange: 'amq.direct' }));
    declare('queueBind', binding);
    sink.handle(send('before'));
    later();
    declare('queueUnbind', binding);
    send('a');
    later();
    declare('queueBind', binding);
    send('after');
    expect(story.judge({ queues: { in: { depth: 1 } } })).to.deep.equal({
      before: 'succeeded',
      a: 'neverEntered workload>amq.direct/new: unroutable',
      after: 'unknown workload>sink: still queued',
    });
    expect(lossOf().detail).to.include('"in" was not bound');
  });

  it('is not parked by a hash exchange behind another, which only may have chosen the error queue', () => {
    declare('exchangeDeclare', { exchange: 'shards', type: 'x-consistent-hash' });
    declare('exchangeBind', { source: 'amq.fanout', destination: 'shards' });
    for (const queue of ['archive', 'errors'])
      declare('queueBind', { queue, exchange: 'shards', routingKey: '1' });
    const order = sink.take(story.emit('a'));
    order.send('', { exchange: 'amq.fanout' });
    order.does('acked', 'finished');
    const withDepths = (archive, errors) =>
      story.judge({ queues: { archive: { depth: archive }, errors: { depth: errors } } }).a;
    expect([withDepths(1, 0), withDepths(1, 1), withDepths(0, 1)]).to.deep.equal([
      'succeeded',
      'unknown sink>sink: it may have gone to an error or retry queue',
      'failed sink>sink: parked',
    ]);
  });

  it('is not lost while a delayed exchange holds it, though that exchange returned it', () => {
    const routesAs = { 'x-delayed-type': 'fanout' };
    declare('exchangeDeclare', { exchange: 'soon', type: 'x-delayed-message', arguments: routesAs });
    declare('queueBind', { queue: 'in', exchange: 'soon' });
    story.workload.follow(emit('a', '', { exchange: 'soon', detail: '{"delayMs":60000}' }).row, 'returned');
    expect([30_000, 90_000].map((atMs) => story.judge({ atMs }).a)).to.deep.equal([
      'unknown workload>sink: held in a delay queue or exchange',
      'neverEntered workload>sink: unexplained',
    ]);
  });

  for (const [what, durable, flags, words] of [
    ['a transient queue', false, [], 'The queue "in" is transient'],
    ['a transient message', true, ['transient'], 'a transient message'],
    ['neither, if both are durable', true, [], 'sent to the queue "in" before'],
  ]) {
    it(`names ${what} after a restart`, () => {
      declare('queueDeclare', { queue: 'in', durable });
      emit('a', 'in', { flags });
      const loss = lossOf({
        disruptions: [{ cause: 'restartBroker', queue: null, fromMs: null, toMs: 100 }],
      });
      expect(loss.cause).to.equal('restartBroker');
      expect(loss.detail).to.include(words);
    });
  }

  it('blames no TTL that is longer than the run', () => {
    declare('queueDeclare', { queue: 'in', arguments: { 'x-message-ttl': 60_000 } });
    story.emit('a');
    expect([5000, 70_000].map((atMs) => lossOf({ atMs }).cause)).to.deep.equal(['unexplained', 'expired']);
  });

  it('believes x-death about a limit that only an unseen policy has set', () => {
    story
      .start('alerter', 'spill')
      .take({ ...story.emit('a'), queue: 'spill' }, { flags: ['deadLettered', 'overflowed'] })
      .does('acked', 'finished');
    expect(lossOf({ knowsBindings: false })).to.include({ to: 'sink', cause: 'overflow' });
  });

  it('names a dead-letter queue that was never declared', () => {
    const deadLetters = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'errors' };
    declare('queueDeclare', { queue: 'in', arguments: deadLetters });
    sink.take(story.emit('a')).does('rejected', 'finished');
    expect(lossOf({ queues: { errors: { exists: false } } }).detail).to.include(
      '"errors", which does not exist',
    );
    expect(lossOf({ queues: { errors: { depth: 1 } } }).cause).to.equal('parked');
  });

  it('names a queue that the application deleted with the message in it', () => {
    story.emit('a');
    declare('queueDelete', { queue: 'in' });
    expect(lossOf()).to.include({ cause: 'queue deleted' });
  });

  it('is owed to each reader of a stream, whose depth is no backlog', () => {
    declare('queueDeclare', { queue: 'in', arguments: { 'x-queue-type': 'stream' } });
    story.start('auditor', 'in').handle(story.emit('a'));
    const scene = { queues: { in: { depth: 2, consumers: 0 } } };
    expect(story.judge(scene).a).to.equal('failed workload>sink: stream offset skipped');
    sink.take(story.emit('b'));
    expect(story.judge(scene).a).to.equal('unknown workload>sink: still queued');
  });

  it('does not take a reminder that an end schedules for a retry', () => {
    sink.note({ kind: 'expirySeen', queue: 'tomorrow' });
    const reminder = sink.handle(story.emit('a'), 'tomorrow');
    story
      .start('mailer', 'mail')
      .take({ ...reminder, queue: 'mail' }, { flags: ['deadLettered', 'expired'] })
      .does('acked', 'finished');
    expect(story.judge({ knowsBindings: false }).a).to.equal('succeeded');
  });

  it('convicts for our own drop on a broker whose policies are unseen, and not for a wait in an unread queue', () => {
    const relay = story.start('relay', 'first');
    sink.miss(relay.handle(story.emit('dropped', 'first'), 'in'));
    relay.handle(story.emit('a', 'first'), 'pause');
    const judged = (knowsBindings) => story.judge({ knowsBindings, queues: { pause: { depth: 1 } } });
    expect(judged(false).dropped).to.equal('failed relay>sink: drop');
    expect([judged(false).a, judged(true).a].map((words) => words.split(' ')[0])).to.deep.equal([
      'unknown',
      'failed',
    ]);
  });
});
