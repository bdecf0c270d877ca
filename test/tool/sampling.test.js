import { isDeepStrictEqual } from 'node:util';
import { crc32 } from 'node:zlib';
import { expect } from 'chai';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { Metrics } from '#dist/tool/metrics/metrics.js';
import { modelRun } from '../support/model-run.js';
import { monitored, partsOf, sampledRun } from '../support/sampled-run.js';
import { at, Story } from '../support/story.js';
import { variedRun } from '../support/varied-run.js';

const keys = Array.from({ length: 200 }, (_, n) => `order-${n}`);
const followed = keys.filter((key) => crc32(key) % 10 === 0);
const others = keys.filter((key) => !followed.includes(key));

/** The relay passes two events on at once, and keeps the followed ones. `release` says what it does with those. */
function relayed(release) {
  const story = new Story();
  const [relay, sink] = [story.start('relay', 'in'), story.start('sink', 'out')];
  for (const key of others.slice(0, 2)) sink.handle(relay.handle(story.emit(key), 'out'));
  for (const key of followed) relay.handle(story.emit(key));
  for (const message of release(relay, story)) sink.handle(message);
  return story;
}

describe('a Tool that follows one key in ten', () => {
  const classesOf = (model) =>
    followed.map((key) => model.ledger.closed.kept.get(key).outcome).map((each) => each.class);

  const cases = {
    'drops them': ['failed', () => []],
    'sends them from a timer': ['unknown', (relay) => [relay.send('out', [others[2]])]],
    'sends them all while it handles another event': [
      'unknown',
      (relay, story) => relay.handle(story.emit(others[2]), ...followed.map(() => 'out')),
    ],
    'sends one of them with another event': [
      'unknown',
      (relay, story) => relay.handle(story.emit(others[2]), 'out', 'out'),
    ],
    'sends one each with two events that it handles at the same time': [
      'unknown',
      (relay, story) => {
        const both = others.slice(2, 4).map((key) => relay.take(story.emit(key)));
        return [...both, ...both].map((delivery) => delivery.send('out'));
      },
    ],
    'sends them from a timer, after it has used a hundred routes': [
      'unknown',
      (relay, story) => {
        relay.handle(story.emit(others[2]), ...keys.slice(0, 100));
        return [relay.send('out', [others[3]])];
      },
    ],
    'has another instance that is cut off from the Tool': [
      'unknown',
      (_, story) => [
        Object.assign(story.start('relay', 'in'), { isUnheard: true }).handle(story.emit(others[2]), 'out'),
      ],
    ],
  };
  for (const [name, [expected, release]] of Object.entries(cases))
    it(`classes the events as one that follows all does, if a component ${name}`, () => {
      const whole = classesOf(monitored(relayed(release), { oneIn: 1 }));
      expect(new Set(whole)).to.deep.equal(new Set([expected]));
      for (const isSplit of [true, false])
        for (const batchSize of [1, 1000])
          expect(classesOf(monitored(relayed(release), { oneIn: 10, isSplit, batchSize }))).to.deep.equal(
            whole,
          );
    });

  const outcomesOf = (story, settings) =>
    [1, 10].map(
      (oneIn) => monitored(story, { oneIn, ...settings }).ledger.closed.kept.get(followed[0]).outcome,
    );

  it('knows a branch that only other keys have gone through', () => {
    const story = new Story();
    const [router, side, sink] = ['router', 'side', 'sink'].map((name) => story.start(name, name));
    sink.handle(router.handle(story.emit(followed[1], 'router'), 'sink'));
    sink.handle(side.handle(router.handle(story.emit(others[0], 'router'), 'side'), 'sink'));
    router.handle(story.emit(followed[0], 'router'), 'side');
    const [whole, sampled] = outcomesOf(story);
    expect(whole.loss).to.include({ to: 'side', cause: 'still queued' });
    expect(sampled).to.deep.equal(whole);
  });

  it('knows the bindings that only the deliveries of other keys have shown, however many there are', () => {
    const story = new Story();
    const sink = story.start('sink', 'out');
    const routes = others.map((key) => ({ exchange: 'shop', routingKey: `paid.${key}` }));
    others.forEach((key, index) =>
      sink.take(story.workload.send('out', [key], routes[index]), routes[index]),
    );
    const { topology } = monitored(story, { oneIn: 10 }).ledger;
    expect(routes.map((route) => topology.queuesOf(route))).to.deep.equal(routes.map(() => ['out']));
  });

  describe('and a join, one of whose inputs is filtered', () => {
    const rules = { mayEndAt: [at('left')] };
    function joined(wholeKey) {
      const story = new Story();
      const names = ['fork', 'left', 'right', 'join', 'sink'];
      const [fork, left, right, join, sink] = names.map((name) => story.start(name, name));
      for (const key of [wholeKey, followed[0]]) {
        const [toLeft, toRight] = fork.handle(story.emit(key, 'fork'), 'left', 'right');
        join.handle(right.handle(toRight, 'join'));
        if (key === wholeKey) sink.handle(join.handle(left.handle(toLeft, 'join'), 'sink'));
        else left.handle(toLeft);
      }
      return story;
    }

    it('counts no loss while only other keys have been joined', () => {
      const [whole, sampled] = outcomesOf(joined(others[0]), { rules });
      expect(whole).to.include({ class: 'succeeded', filtered: true });
      expect(sampled.class).to.equal('unknown');
      expect(sampled.loss.detail).to.include('"join"');
    });

    it('is sure once a followed key has been joined', () => {
      const [whole, sampled] = outcomesOf(joined(followed[1]), { rules });
      expect(sampled).to.deep.equal(whole);
    });
  });

  it('counts a loss at a component that has two inputs and does not join them', () => {
    const story = new Story();
    const [relay, sink] = [story.start('relay', 'in').consumes('urgent'), story.start('sink', 'out')];
    sink.handle(relay.handle(story.emit(others[0], 'urgent'), 'out'));
    relay.handle(story.emit(followed[0]));
    const [whole, sampled] = outcomesOf(story);
    expect(whole.class).to.equal('failed');
    expect(sampled).to.deep.equal(whole);
  });

  describe('and a queue whose stated definitions have no dead-letter exchange', () => {
    function rejectedAfterDeadLetter(flags) {
      const story = new Story();
      const sink = story.start('sink', 'in');
      for (const kind of ['queueDeclared', 'policyApplied'])
        sink.note({ kind, queue: 'in', detail: writeSettings({}) });
      const message = story.emit(others[0]);
      if (flags.includes('cameBack')) sink.take(message).does('rejected', 'finished');
      sink.take(message, { flags }).does('acked', 'finished');
      sink.take(story.emit(followed[0])).does('rejected', 'finished');
      return story;
    }

    for (const isSplit of [true, false])
      it(`doubts a rejection once another key has come back, from ${isSplit ? 'parts' : 'whole batches'}`, () => {
        const story = rejectedAfterDeadLetter(['deadLettered', 'cameBack']);
        const { outcome } = monitored(story, { oneIn: 10, isSplit }).ledger.closed.kept.get(followed[0]);
        const [whole] = outcomesOf(story);
        expect(whole.class).to.equal('unknown');
        expect(outcome).to.deep.equal(whole);
      });

    it('counts the loss if the dead letters come from other queues', () => {
      const outcomes = outcomesOf(rejectedAfterDeadLetter(['deadLettered']));
      expect(outcomes.map(({ loss }) => loss.cause)).to.deep.equal(['rejected', 'rejected']);
    });
  });

  it('is sent little but the followed keys of a steady flow', () => {
    const story = new Story();
    const relay = story.start('relay');
    for (const key of keys) relay.handle(story.emit(key), 'out', 'out');
    const [{ places }] = partsOf(relay, 10, 2000);
    expect(places.length).to.be.within(5 * followed.length, 5 * followed.length + 3);
  });

  for (const isSplit of [true, false])
    it(`gives everyEvent each followed key and no other, from ${isSplit ? 'parts' : 'whole batches'}`, () => {
      const story = new Story();
      const till = story.start('till');
      for (const sent of [[others[0]], [others[1], followed[0]], [followed[1], others[2]]])
        till.send('in', sent);
      const ids = [];
      const prepare = ({ events }) =>
        events.on('change', ({ after }) => after.type.name === 'SimpleEvent' && ids.push(after.id));
      monitored(story, { oneIn: 10, isSplit, prepare });
      expect(ids.map((id) => /order-\d+/.exec(id)[0])).to.deep.equal(followed.slice(0, 2));
    });

  it('has the counters of a component that has sent only other keys', async () => {
    const story = new Story();
    const till = story.start('till');
    for (const key of others) till.send('in', [key]);
    const model = monitored(story, { oneIn: 10 });
    const counts = { sent: others.length, received: 0, acked: 0, rejected: 0, requeued: 0, inFlight: 0 };
    model.constraints.gauges.takeHeartbeat({
      incarnation: till.id,
      observed: others.length,
      components: [{ name: 'till', consumes: [], constraints: [], counts }],
    });
    const { registry } = new Metrics(
      () => [model],
      () => ({}),
      1,
    );
    expect(await registry.getSingleMetricAsString('eventsim_messages_total')).to.include(
      `component="till",step="sent"} ${others.length}\n`,
    );
  });

  it('says so in the counts that it announces', () => {
    const model = monitored(
      relayed(() => []),
      { oneIn: 10 },
    );
    const { type, payload } = model.snapshot.get('@property/counts');
    expect(type.decode(payload).value).to.include({ lost: followed.length, sampleOneIn: 10 });
  });
});

describe('a sampling Tool, beside one that follows every key of the same traffic', () => {
  const firstSeeds = Array.from({ length: Number(process.env.PROPERTY_RUNS ?? 40) }, (_, seed) => seed);
  // In the first generator, these lose one of two equal parts, which only other keys show to be parts.
  const equalPartSeeds = [174, 283, 1149];
  // With odd steps, this has a join that once passes both parts on, which must not make its healthy events lost.
  const skewedNormSeed = 818;
  // With odd steps, these have real losses that a Tool which follows all only doubts, because of another key's odd step.
  const doubtedLossSeeds = [268, 386, 423];
  const seeds = new Set([...firstSeeds, ...equalPartSeeds, skewedNormSeed, ...doubtedLossSeeds]);
  const isLost = (outcome) => outcome?.class === 'failed' || outcome?.class === 'neverEntered';
  const generators = {
    'pipelines whose components seldom show that they hold events': sampledRun,
    'pipelines with kills and drops': (seed) => ({ ...modelRun(seed), oneIn: 3, batchSize: 1 + (seed % 40) }),
    // Twelve keys are followed, so the Tool comes to trust norms that lack an odd step which only another key took.
    'pipelines with odd steps': (seed) => ({
      ...variedRun(seed, 40),
      oneIn: 3,
      batchSize: 50,
      hasRareNorms: true,
    }),
    'the first nine followed events of pipelines with odd steps': (seed) => ({
      ...variedRun(seed, 22),
      oneIn: 3,
      batchSize: 50,
    }),
  };

  for (const [traffic, generate] of Object.entries(generators))
    it(`counts no false loss and no false success, in ${traffic}`, () => {
      const wrong = [];
      const losses = { whole: 0, sampled: 0 };
      const successes = { whole: 0, sampled: 0 };
      for (const seed of seeds) {
        const { story, name = '', oneIn, batchSize, rules, hasRareNorms, lossesOf } = generate(seed);
        const keptBy = (settings) => monitored(story, { batchSize, rules, ...settings }).ledger.closed.kept;
        const whole = keptBy({ oneIn: 1 });
        for (const [key, { outcome }] of keptBy({ oneIn, isSplit: seed % 4 > 0 })) {
          const other = whole.get(key)?.outcome;
          losses.whole += Number(isLost(other));
          losses.sampled += Number(isLost(outcome));
          successes.whole += Number(other?.class === 'succeeded');
          successes.sampled += Number(outcome.class === 'succeeded');
          const isFalseSuccess =
            outcome.class === 'succeeded' &&
            (hasRareNorms && !outcome.filtered ? isLost(other) : other?.class !== 'succeeded');
          // Where the other Tool doubts, the generator must have caused this very loss, at this place.
          const isRealLoss =
            other?.class === 'unknown'
              ? lossesOf?.(key).some((loss) => isDeepStrictEqual(loss, outcome.loss))
              : isLost(other);
          if (isFalseSuccess || (isLost(outcome) && !isRealLoss))
            wrong.push(`seed ${seed} (${name}), ${key}: ${JSON.stringify([outcome, other])}`);
        }
      }
      expect(wrong).to.deep.equal([]);
      // A Tool that doubted everything would pass the check above.
      expect(losses.sampled).to.be.above(0.9 * losses.whole);
      // These runs end while the Tool is still learning the norms, so it holds many successes in doubt.
      expect(successes.sampled).to.be.above(successes.whole / 3);
    });
});
