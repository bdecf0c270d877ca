import { expect } from 'chai';
import { earlyAck } from '#dist/simulation/analysis/diagnosis/in-handling.js';
import { at, Story } from '../support/story.js';

function signsIn(story, rules) {
  const judge = story.judgeWith({ rules });
  return [...judge.judgements()]
    .flatMap(([key, judgement]) =>
      earlyAck.inLifecycle({ ...judgement, key, loss: judgement.outcome.loss }, { context: judge.context }),
    )
    .map(({ lead, fate }) => `${lead}: ${fate}`);
}

describe('the finding of an early ack', () => {
  it('does not blame the request of an RPC client that got its reply', () => {
    const story = new Story();
    const [client, server] = [story.start('client', 'replies'), story.start('server', 'requests')];
    const reply = server.handle(client.send('requests', ['a']), 'replies');
    client.take(reply, { flags: ['autoAck', 'wire'] }).does('finished');
    client.ending = 'crashed';
    expect(signsIn(story, { sources: ['client'], endsAt: [[at('client')]] })).to.deep.equal([
      'client acks before its work is done: acked and not seen to finish',
    ]);
  });

  it('blames a publish that was neither confirmed nor delivered', () => {
    const story = new Story();
    const relay = story.start('relay', 'in');
    story.start('sink', 'out');
    relay.handle(story.emit('a'), 'out');
    relay.ending = 'crashed';
    expect(signsIn(story)).to.deep.equal(['relay does not wait for confirms: published and never stored']);
  });

  it('blames an ack that came before the publish', () => {
    const story = new Story();
    const [relay, sink] = [story.start('relay', 'in'), story.start('sink', 'out')];
    sink.handle(relay.handle(story.emit('a'), 'out'));
    relay.take(story.emit('b')).does('acked');
    relay.ending = 'crashed';
    expect(signsIn(story)).to.deep.equal(['relay acks before it publishes: acked and never sent']);
  });
});
