import { expect } from 'chai';
import fc from 'fast-check';
import { Ranges } from '#dist/ledger/fold/ranges.js';
import { matchesTopic } from '#dist/rabbitmq/model/topic.js';
import { arrivalsOf, modelRun, randomFrom } from '../support/model-run.js';

const seeded = { seed: 20_260, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) };
const forRuns = (check) =>
  fc.assert(
    fc.property(fc.nat(), (seed) => check(modelRun(seed), randomFrom(`${seed} network`))),
    seeded,
  );
const classOf = (words) => words?.split(' ')[0];

function expectTruthful(outcomes, { keys, truth }) {
  expect(Object.keys(outcomes).sort()).to.deep.equal(keys);
  for (const key of keys) {
    const possible = truth.stored.has(key) ? 'succeeded' : truth.entered.has(key) ? 'failed' : 'neverEntered';
    expect(classOf(outcomes[key]), `${key}: ${outcomes[key]}`).to.be.oneOf([possible, 'unknown']);
  }
}

describe('the ledger, against a model that knows the truth', () => {
  it('never gives a wrong class, and is in doubt only where a sink died', () => {
    const seen = new Set();
    forRuns((run) => {
      const outcomes = run.story.judge({ queues: run.queues });
      expectTruthful(outcomes, run);
      for (const words of Object.values(outcomes)) {
        seen.add(classOf(words));
        expect(words).not.to.match(/unexplained/);
        if (classOf(words) === 'unknown')
          expect([run.truth.sinkDied, words]).to.deep.equal([
            true,
            'unknown sink>sink: the work may or may not have been done',
          ]);
      }
    });
    expect([...seen]).to.have.members(['succeeded', 'failed', 'neverEntered', 'unknown']);
  });

  it('is in no doubt at all with the store to look at', () => {
    forRuns((run) => {
      const outcomes = run.story.judge({ queues: run.queues, stored: run.truth.stored });
      expectTruthful(outcomes, run);
      expect(Object.values(outcomes).map(classOf)).not.to.include('unknown');
    });
  });

  it('gives the same result for batches that are shuffled, repeated, cut differently and skewed', () => {
    forRuns(({ story, queues }, random) => {
      expect(story.judge({ queues, arrivals: arrivalsOf(story, random) })).to.deep.equal(
        story.judge({ queues }),
      );
    });
  });

  it('turns to doubt, and never to a wrong class, when batches are withheld', () => {
    forRuns((run, random) => {
      const arrivals = arrivalsOf(run.story, random, [0.02, 0.2, 0.9][random.below(3)]);
      expectTruthful(run.story.judge({ queues: run.queues, arrivals }), run);
      expectTruthful(run.story.judge({ queues: run.queues, arrivals, stored: run.truth.stored }), run);
    });
  });
});

describe('ranges of observation numbers', () => {
  it('agree with a plain set', () => {
    const span = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
    const property = fc.property(fc.array(fc.tuple(fc.nat(40), fc.nat(6))), (additions) => {
      const [ranges, set] = [new Ranges(), new Set()];
      for (const [from, length] of additions) {
        const fresh = span(from, from + length).filter((number) => !set.has(number));
        expect(ranges.covers(from, from + length)).to.equal(fresh.length === 0);
        expect(ranges.add(from, from + length).flatMap((range) => span(...range))).to.deep.equal(fresh);
        for (const number of fresh) set.add(number);
      }
      expect(ranges.size).to.equal(set.size);
    });
    fc.assert(property, seeded);
  });
});

describe('topic patterns', () => {
  it('agree with trying every split', () => {
    const slowly = ([token, ...pattern], words) => {
      if (token === undefined) return words.length === 0;
      if (token === '#') return [...words, ''].some((_, skipped) => slowly(pattern, words.slice(skipped)));
      return words.length > 0 && (token === '*' || token === words[0]) && slowly(pattern, words.slice(1));
    };
    const some = (...tokens) => fc.array(fc.constantFrom(...tokens), { maxLength: 5 });
    const property = fc.property(some('a', 'b', '*', '#'), some('a', 'b'), (pattern, words) => {
      expect(matchesTopic(pattern.join('.'), words.join('.'))).to.equal(slowly(pattern, words));
    });
    fc.assert(property, seeded);
  });
});
