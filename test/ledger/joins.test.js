import { expect } from 'chai';
import { monitored } from '../support/sampled-run.js';
import { Story } from '../support/story.js';

// fork ─► left, right ─► merger ─► sink
describe('a component that gets two parts of each event, acks early, and is killed in the end', () => {
  /** `sentCounts` says for each event how many messages the merger sends. `flags` are those of a short event's deliveries. */
  function storyOf(sentCounts, flags) {
    const story = new Story();
    const names = ['fork', 'left', 'right', 'merger', 'sink'];
    const [fork, left, right, merger, sink] = names.map((name) => story.start(name, name));
    sentCounts.forEach((count, index) => {
      const [toLeft, toRight] = fork.handle(story.emit(`k${index}`, 'fork'), 'left', 'right');
      [left.handle(toLeft, 'merger'), right.handle(toRight, 'merger')].forEach((part, digest) => {
        const delivery = merger.take(part, { flags: count === 1 ? flags : [] }).does('acked');
        if (digest >= 2 - count) sink.handle(delivery.send('sink', { digest }));
        delivery.does('finished');
      });
    });
    merger.ending = 'killed';
    return story;
  }

  const rules = { earlyAckers: ['merger'] };
  const judges = {
    'a finished run': (story) => new Map(story.judgeWith({ rules }).outcomes()),
    'the Tool': (story) =>
      new Map(
        [...monitored(story, { oneIn: 1, rules }).ledger.closed.kept].map(([key, kept]) => [
          key,
          kept.outcome,
        ]),
      ),
  };
  const [doubted, lost] = ['unknown: a part was acked, and not passed on', 'failed: kill'];

  for (const [name, judge] of Object.entries(judges))
    describe(`in ${name}`, () => {
      /** The different outcomes of the events for which the merger sent one message. */
      function outcomesOfShort(sentCounts, flags) {
        const outcomes = judge(storyOf(sentCounts, flags));
        const short = sentCounts.flatMap((count, index) => (count === 1 ? outcomes.get(`k${index}`) : []));
        return [...new Set(short.map((outcome) => `${outcome.class}: ${outcome.loss?.cause}`))];
      }

      it('has lost nothing for certain if it is a join that once passed both parts on', () => {
        expect(outcomesOfShort([2, 1])).to.deep.equal([doubted]);
        expect(outcomesOfShort([2, 1, 1, 1, 1, 1])).to.deep.equal([doubted]);
      });

      it('has lost nothing for certain if that one event is all that the norm was learnt from', () => {
        expect(outcomesOfShort([2, 1, 1], ['redelivered'])).to.deep.equal([doubted]);
      });

      it('has lost nothing for certain if it is a join that seldom passes both parts on', () => {
        expect(outcomesOfShort([2, 1, 1, 1, 2, 1, 1, 1, 2, 1])).to.deep.equal([doubted]);
      });

      it('has lost a part if it usually passes both on', () => {
        expect(outcomesOfShort([2, 2, 2, 2, 2, 1, 1])).to.deep.equal([lost]);
      });

      it('may have lost a part if it passed both on for only half of the events', () => {
        expect(outcomesOfShort([2, 1, 2, 1])).to.deep.equal([doubted]);
      });
    });
});
