import { expect } from 'chai';
import fc from 'fast-check';
import { ScratchFile } from '#dist/base/files/scratch-file.js';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { PartitionedLedger } from '#dist/ledger/fold/partitioned-ledger.js';
import { RunTracker } from '#dist/ledger/tracker/run-tracker.js';
import { LifecycleTracker } from '#dist/ledger/tracker/tracker.js';
import { bundleKey, messageId } from '#dist/schemas/origin.js';
import { randomFrom } from '../support/model-run.js';
import { arrivalsInTurn, retryRun } from '../support/retry-run.js';
import { at, rulesWith, Story } from '../support/story.js';

const seeded = { seed: 22, numRuns: Number(process.env.PROPERTY_RUNS ?? 20) };

describe('a backlog that is retried in turn', () => {
  /** How many steps are stored, read from the storage and given to the judge, for each delivery. */
  function workOf(rounds, play) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    let messages = Array.from({ length: 40 }, (_, n) => story.emit(`order-${n}`));
    for (let round = 0; round < rounds; round++) messages = play(sink, messages, round);
    const work = { stored: 0, read: 0, judged: 0 };
    const count = (name, steps) => (work[name] += steps.length / (40 * rounds));
    const partitions = [];
    const storage = {
      get length() {
        return partitions.length;
      },
      get: (index) => (count('read', partitions[index].shapeIndexes), partitions[index]),
      set: (index, partition) => (count('stored', partition.shapeIndexes), (partitions[index] = partition)),
    };
    const ledger = new PartitionedLedger(storage, { maxInMemory: 30 });
    const stepsOf = ledger.stepsOf.bind(ledger);
    ledger.stepsOf = (key) => (count('judged', stepsOf(key)), stepsOf(key));
    const tracker = new RunTracker(ledger, rulesWith({}));
    for (const [batch, nowMs] of arrivalsInTurn(story, 20)) {
      const rows = ledger.add(batch, nowMs);
      if (play.isTracked === false) continue;
      tracker.take(rows, nowMs);
      tracker.refresh(nowMs, {});
    }
    return work;
  }

  const take = (sink, message, round, flag) => sink.take(message, { flags: round > 0 ? [flag] : [] });
  const plays = {
    'requeued at once': (sink, messages, round) =>
      messages.map((each) => (take(sink, each, round, 'redelivered').does('requeued', 'threw'), each)),
    'all taken before any is rejected': (sink, messages, round) => {
      const taken = messages.map((each) => take(sink, each, round, 'deadLettered'));
      for (const delivery of taken) delivery.does('rejected', 'finished');
      return messages;
    },
    // Only the judge can tell this from a success, so the tracker is left out.
    'published again': Object.assign((sink, messages) => messages.map((each) => sink.handle(each, 'in')), {
      isTracked: false,
    }),
  };

  for (const [name, play] of Object.entries(plays))
    it(`costs no more for each delivery in ten times the rounds, if ${name}`, () => {
      const [few, many] = [workOf(24, play), workOf(240, play)];
      expect(few.stored).to.be.above(1);
      for (const kind of Object.keys(few)) expect(many[kind], kind).to.be.at.most(1.2 * few[kind]);
    });

  it('ends a retried lifecycle whose last ack was that of a bundle', () => {
    const story = new Story();
    const [billing, sink, audit] = ['billing', 'sink', 'audit'].map((name) => story.start(name, name));
    const order = billing.take(story.workload.send('billing', ['a']));
    const [plain, bundle] = [order.send('sink'), order.send('audit', { flags: ['bundled'] })];
    order.does('acked', 'finished');
    sink.take(plain).does('requeued');
    const retry = sink.take(plain, { flags: ['redelivered'] }).does('acked');
    billing.take({ ...plain, queue: 'log' }, { flags: ['redelivered'] });
    audit.handle({ ...bundle, keys: [bundleKey(messageId(billing.id, bundle.row.subject))] });
    retry.does('finished');

    const ledger = new Ledger();
    const tracker = new RunTracker(ledger, rulesWith({ endsAt: [[at('sink')], [at('audit')]] }));
    for (const [batch, nowMs] of arrivalsInTurn(story, 1)) {
      tracker.take(ledger.add(batch, nowMs), nowMs);
      tracker.refresh(nowMs, {});
    }
    expect([tracker.open.size, tracker.ended.size]).to.deep.equal([0, 1]);
  });

  it('has the live figures of a tracker that judges every lifecycle which moves', () => {
    const seen = new Set();
    const isAlike = (seed, withinMs, mayEndAt) => {
      const random = randomFrom(seed);
      const { story } = retryRun(random, 5, 12);
      const rules = rulesWith({ withinMs, mayEndAt });
      const limits = {
        retentionMs: Infinity,
        maxOpen: 100,
        history: { lifecycles: 0, ordinary: 0, ageMs: 0 },
      };
      const ledgers = [new Ledger(), new PartitionedLedger(new ScratchFile(), { maxInMemory: 2 })];
      const trackers = [new LifecycleTracker(ledgers[0], rules, limits), new RunTracker(ledgers[1], rules)];
      const alive = story.processes.map(({ id }) => id);
      for (const [batch, nowMs] of arrivalsInTurn(story, 1 + random.below(6), random)) {
        const [plain, ofRun] = trackers.map((tracker, index) => {
          tracker.take(ledgers[index].add(batch, nowMs), nowMs);
          const hasMoved = tracker.refresh(nowMs, {});
          tracker.review(nowMs, { alive });
          return {
            hasMoved,
            counts: tracker.counts,
            open: [...tracker.open].sort(([a], [b]) => a.localeCompare(b)),
          };
        });
        expect(JSON.stringify(ofRun)).to.equal(JSON.stringify(plain));
        for (const [name, count] of Object.entries(plain.counts)) if (count > 0) seen.add(name);
      }
    };
    const rules = [fc.constantFrom(30, 10_000), fc.constantFrom([], [at('sink')])];
    fc.assert(fc.property(fc.nat(), ...rules, isAlike), seeded);
    expect([...seen]).to.include.members(['succeeded', 'open', 'overdue']);
  });
});
