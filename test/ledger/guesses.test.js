import { expect } from 'chai';
import { at, Story } from '../support/story.js';

describe('a line that is marked as a guess', () => {
  const guessed = (place) => ({ ...place, isGuess: true });
  const isTrial = at('screen', 'body.isTrial');
  let story, screen, sink;
  beforeEach(() => {
    story = new Story();
    [screen, sink] = [story.start('screen', 'in'), story.start('sink', 'out')];
    sink.handle(screen.handle(story.emit('paid'), 'out'));
  });

  it('lets no event stop until it is accepted', () => {
    screen.take(story.emit('trial'), { matches: 1 }).does('acked', 'finished');
    expect(story.judge({ rules: { mayEndAt: [guessed(isTrial)] } })).to.deep.equal({
      paid: 'succeeded',
      trial: 'unknown screen>screen: its end is a guess',
    });
    expect(story.judge({ rules: { mayEndAt: [isTrial] } }).trial).to.equal('succeeded filtered');
  });

  it('does not matter to an event that gets through, nor excuse another loss', () => {
    const trial = screen.take(story.emit('trial'), { matches: 1 });
    sink.handle(trial.send('out'));
    trial.does('acked', 'finished');
    screen.handle(story.emit('lost'));
    expect(story.judge({ rules: { mayEndAt: [guessed(isTrial)] } })).to.include({
      trial: 'succeeded',
      lost: 'failed screen>screen: acked with nothing sent',
    });
  });

  it('lets no other end stand in until it is accepted', () => {
    story.start('audit', 'aside').handle(screen.handle(story.emit('trial'), 'aside'));
    const judgedWith = (place) => story.judge({ rules: { endsAt: [[at('sink'), place]] } });
    expect(judgedWith(guessed(at('audit')))).to.deep.equal({
      paid: 'succeeded',
      trial: 'unknown audit>audit: its end is a guess',
    });
    expect(judgedWith(at('audit')).trial).to.equal('succeeded');
  });
});
