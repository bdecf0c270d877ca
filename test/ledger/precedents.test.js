import { expect } from 'chai';
import fc from 'fast-check';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { Judge } from '#dist/ledger/judge/judge.js';
import { noNorms } from '#dist/ledger/parts/norms.js';
import { receiptsOf } from '#dist/ledger/tracker/early-acks.js';
import { LiveJudge } from '#dist/ledger/tracker/live-judge.js';
import { ObservationWatermarks } from '#dist/ledger/tracker/observation-watermarks.js';
import { QueueEvidence } from '#dist/ledger/tracker/queue-evidence.js';
import { newLiveLedger, restoredFrom } from '../support/live-ledger.js';
import { rulesWith, Story } from '../support/story.js';
import { variedRun } from '../support/varied-run.js';

const runs = Number(process.env.PROPERTY_RUNS ?? 300);
const forSeeds = (numRuns, check) =>
  fc.assert(fc.property(fc.noShrink(fc.nat()), check), { seed: 20_261, numRuns });

function liveJudgeOf({ arrivals, alive, rules }) {
  const ledger = new Ledger();
  for (const [batch, atMs] of arrivals) ledger.add(batch, atMs);
  const state = { alive, evidence: { of: new QueueEvidence(), nowMs: 0 } };
  return new LiveJudge(ledger, rules, state, new ObservationWatermarks(), noNorms());
}

const runOf = ({ processes }) => ({
  arrivals: processes.flatMap((process) => process.batches()).map((batch) => [batch, batch.sentAtMs]),
  alive: processes.map(({ id }) => id),
  rules: rulesWith(),
});

/** Runs `act` while a method is replaced. */
function withMethod({ prototype }, name, replace, act) {
  const original = prototype[name];
  prototype[name] = replace(original);
  try {
    return act();
  } finally {
    prototype[name] = original;
  }
}

function judgementsIn(act) {
  let count = 0;
  const counting = (judgementOf) =>
    function (...args) {
      count++;
      return judgementOf.apply(this, args);
    };
  withMethod(Judge, 'judgementOf', counting, act);
  return count;
}

describe('the outcome that a lifecycle takes from an earlier one with its outline', () => {
  it('is what the judge says of it, with the same time, receipts and steps', () => {
    const seen = { all: 0, reused: 0, kinds: new Set() };
    forSeeds(runs, (seed) => {
      const run = variedRun(seed, 40);
      const judge = liveJudgeOf(run);
      for (const [index, key] of run.keys.entries()) {
        let arrival;
        const isReused = judgementsIn(() => (arrival = judge.arrivalOf(key))) === 0;
        const judgement = judge.judgementOf(key);
        if (judgement && index % 15 === 5) judge.learnFrom(key, judgement);
        seen.all++;
        if (!arrival) continue;
        const { outcome, trail } = judgement;
        const receipts = receiptsOf(judgement, judge.context);
        expect(arrival, key).to.deep.equal({ outcome, receipts, stepCount: trail.steps.length });
        if (!isReused) continue;
        seen.reused++;
        for (const part of ['late', 'duplicated']) if (outcome[part]) seen.kinds.add(part);
        seen.kinds.add(outcome.class).add(receipts.length > 0 ? 'early ack' : 'late ack');
      }
    });
    expect(seen.reused).to.be.above(seen.all / 10);
    expect([...seen.kinds]).to.have.members([
      'succeeded',
      'unknown',
      'late',
      'duplicated',
      'early ack',
      'late ack',
    ]);
  });

  it('leaves the Tool with the counts, latencies and kept lifecycles that judging each one gives', () => {
    const judged = { quick: 0, plain: 0 };
    forSeeds(Math.ceil(runs / 40), (seed) => {
      const { arrivals, alive, rules, story } = variedRun(seed, 450);
      const states = {};
      const follow = (way) => {
        const tool = newLiveLedger({ rules });
        for (const [batch, atMs] of arrivals) tool.add(batch, atMs);
        const endMs = story.nowMs + 30_000;
        judged[way] += judgementsIn(() => tool.sweep(alive, endMs));
        states[way] = [[...tool.closed.kept], tool.closed.save(), tool.latency.at(endMs), tool.openCount];
      };
      follow('quick');
      withMethod(
        LiveJudge,
        'arrivalOf',
        () => () => undefined,
        () => follow('plain'),
      );
      expect(states.quick).to.deep.equal(states.plain);
    });
    expect(judged.quick).to.be.below(judged.plain * 0.95);
  });

  /** `play` is told whether to vary the detail. Returns the number of judgements for these events. */
  function judgementsFor(variations, play) {
    const story = new Story();
    const [join, sink] = [story.start('join', 'in').consumes('other'), story.start('sink', 'out')];
    const keys = variations.map((isVaried, n) => {
      const inputs = ['in', 'other'].map((queue) => join.take(story.emit(`k${n}`, queue)));
      sink.handle(play(inputs, isVaried));
      return `k${n}`;
    });
    const judge = liveJudgeOf(runOf(story));
    return judgementsIn(() =>
      keys.forEach((key) => expect(judge.arrivalOf(key).outcome.class).to.equal('succeeded')),
    );
  }

  const details = {
    'whether a publish came after an ack': ([first, second], isVaried) => {
      if (isVaried) first.does('acked', 'finished');
      const sent = second.send('out');
      for (const delivery of isVaried ? [second] : [first, second]) delivery.does('acked', 'finished');
      return sent;
    },
    'which delivery caused a publish': (inputs, isVaried) => {
      for (const delivery of inputs) delivery.does('acked', 'finished');
      return inputs[Number(isVaried)].send('out');
    },
  };
  for (const [detail, play] of Object.entries(details))
    it(`is not taken from one that differs only in ${detail}`, () => {
      expect([judgementsFor([false, false], play), judgementsFor([false, true], play)]).to.deep.equal([1, 2]);
    });

  it('is found as quickly after a checkpoint, so that a replay closes the same lifecycles in each sweep', () => {
    const story = new Story();
    const sink = story.start('sink', 'in');
    for (let n = 0; n < 1000; n++) sink.handle(story.emit(`order-${n}`));
    const settings = { rules: rulesWith(), maxJudgedAtOnce: 50 };
    const [{ arrivals, alive }, tool] = [runOf(story), newLiveLedger(settings)];
    for (const [batch] of arrivals) tool.add(batch, 0);
    const [own, replayed] = [tool, restoredFrom(tool, newLiveLedger(settings))].map((each) => {
      const open = [];
      while (each.openCount > 0) {
        each.sweep(alive, 60_000);
        open.push(each.openCount);
      }
      return open;
    });
    expect(own).to.have.length.above(2);
    expect(replayed).to.deep.equal(own);
  });

  it('takes two judgements for a thousand events of which one is delivered twice', () => {
    const story = new Story();
    const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
    const keys = Array.from({ length: 1000 }, (_, n) => `order-${n}`);
    for (const key of keys) {
      const message = billing.handle(story.emit(key), 'out');
      for (let times = key === 'order-7' ? 2 : 1; times > 0; times--) sink.handle(message);
    }
    const judge = liveJudgeOf(runOf(story));
    let doubled;
    const count = judgementsIn(
      () => (doubled = keys.filter((key) => judge.arrivalOf(key).outcome.duplicated)),
    );
    expect([count, doubled]).to.deep.equal([2, ['order-7']]);
  });
});
