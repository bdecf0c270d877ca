import { expect } from 'chai';
import { Story } from '../support/story.js';

describe('a component behind the proxy, with events sent one at a time,', () => {
  const fromTimer = 'unknown billing>billing: its output may have come from a timer';
  const handlers = { acksLast: ['send', 'ack'], acksFirst: ['ack', 100, 'send'] };

  /** Five events are handled as usual, and `odd` by these steps, among which a number is a wait in milliseconds. */
  function judged(usual, odd) {
    const story = new Story();
    const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
    story.start('monitor', 'status');
    let digest = 0;
    for (const key of ['a', 'b', 'c', 'odd', 'd', 'e']) {
      const steps = key === 'odd' ? odd : usual;
      const fault = steps[0] === 'drop' ? { flags: ['wire', 'withheld'], fault: 'drop#1' } : {};
      const delivery = billing.take(story.emit(key), { flags: ['wire'], ...fault });
      const send = (queue) => billing.send(queue, [key], { flags: ['wire'], digest: ++digest });
      for (const step of steps) {
        if (typeof step === 'number') story.nowMs += step;
        if (step === 'ack' || step === 'drop') delivery.does('acked', 'finished');
        if (step === 'send') sink.handle(send('out'));
        if (step === 'report') story.processes.at(-1).handle(send('status'));
      }
    }
    return story.judge({ final: { isOneAtATime: true } });
  }

  for (const [name, usual] of Object.entries(handlers))
    describe(`that ${name === 'acksLast' ? 'acks last' : 'acks first'}`, () => {
      it('succeeds if it keeps step with the events', () => {
        expect(new Set(Object.values(judged(usual, usual)))).to.deep.equal(new Set(['succeeded']));
      });

      it('has lost an event for which it sends nothing', () => {
        expect(judged(usual, ['ack'])).to.include({
          a: 'succeeded',
          odd: 'failed billing>billing: acked with nothing sent',
        });
      });

      it('is in doubt if its only message for an event comes long after the ack', () => {
        expect(judged(usual, ['ack', 900, 'send']).odd).to.equal(fromTimer);
      });

      it('is in doubt if it sends for an event that it never got', () => {
        expect(judged(usual, ['drop', 'send']).odd).to.equal(fromTimer);
      });

      it('is in doubt for all events if one has a further message after a pause', () => {
        expect(judged(usual, [...usual, 30, 'send'])).to.include({ a: fromTimer, odd: fromTimer });
      });

      it('succeeds if one event has several messages at once, or a late one that leads to no end', () => {
        const split = usual.flatMap((step) => (step === 'send' ? ['send', 'send'] : step));
        for (const odd of [split, [...usual, 900, 'report']])
          expect(judged(usual, odd)).to.include({ a: 'succeeded', odd: 'succeeded' });
      });
    });

  it('succeeds if it holds one event for long, or works on one a little longer after its ack', () => {
    expect(judged(handlers.acksLast, [5000, 'send', 'ack']).odd).to.equal('succeeded');
    expect(judged(handlers.acksFirst, ['ack', 400, 'send']).odd).to.equal('succeeded');
  });
});
