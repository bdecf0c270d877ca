import { crc32 } from 'node:zlib';
import { expect } from 'chai';
import { doubts } from '#dist/ledger/outcome.js';
import { monitored } from '../support/sampled-run.js';
import { healthySystems, storyOf, systems } from '../support/short-events.js';

const keys = Array.from({ length: 2500 }, (_, n) => `order-${n}`);
const followed = keys.filter((key) => crc32(key) % 10 === 0);
const others = keys.filter((key) => !followed.includes(key));
const [first, ...later] = followed;

const keptBy = (story, oneIn) => monitored(story, { oneIn }).ledger.closed.kept;
const classesOf = (kept) => new Set([...kept].map(([, { outcome }]) => outcome.class));

describe('a sampling Tool that has followed few keys', () => {
  for (const [name, system] of Object.entries(systems)) {
    it(`doubts an event if ${name}, and only other keys show what is usual`, () => {
      const story = storyOf(system, [...others.slice(0, 5), first], first);
      expect(keptBy(story, 1).get(first).outcome.class).to.equal('unknown');
      const { outcome } = keptBy(story, 10).get(first);
      expect(outcome.class).to.equal('unknown');
      expect(outcome.loss.cause).to.equal(doubts.unlearnt);
    });

    it(`comes to the outcome of a Tool that follows all, if ${name}`, () => {
      const story = storyOf(system, [...others.slice(0, 5), first, ...later.slice(0, 12)], first);
      const [whole, sampled] = [keptBy(story, 1), keptBy(story, 10)];
      expect(sampled.get(first).outcome).to.deep.equal(whole.get(first).outcome);
      for (const key of later.slice(0, 12)) expect(sampled.get(key).outcome.class).to.equal('succeeded');
    });

    it(`is sure at once of a whole event, in the system where ${name}`, () => {
      expect(classesOf(keptBy(storyOf(system, [later[0]]), 10))).to.deep.equal(new Set(['succeeded']));
    });
  }

  for (const [name, system] of Object.entries(healthySystems))
    it(`takes its doubts back at the tenth event, if ${name}`, () => {
      const classesAfter = (count) => classesOf(keptBy(storyOf(system, followed.slice(0, count)), 10));
      expect(classesAfter(9)).to.deep.equal(new Set(['unknown']));
      expect(classesAfter(10)).to.deep.equal(new Set(['succeeded']));
    });

  it('takes a second equal message for a resend, once 200 events have shown no equal parts', () => {
    const resending = (story) => {
      const [relay, sink] = [story.start('relay', 'in'), story.start('sink', 'out')];
      return (key, isResent) => {
        const order = relay.take(story.emit(key));
        if (isResent) sink.miss(order.send('out'));
        sink.handle(order.send('out'));
        order.does('acked', 'finished');
      };
    };
    const classAfter = (count) =>
      keptBy(storyOf(resending, followed.slice(0, count), first), 10).get(first).outcome.class;
    expect([199, 200].map(classAfter)).to.deep.equal(['unknown', 'succeeded']);
  });
});
