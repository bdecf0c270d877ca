import { crc32 } from 'node:zlib';
import { expect } from 'chai';
import { BatchSplitter } from '#dist/reporting/batch-splitter.js';
import { unpackBatch } from '#dist/schemas/batch.js';
import { batchIn } from '#dist/schemas/partition.js';
import { Metrics } from '#dist/tool/metrics/metrics.js';
import { Metamodels } from '#dist/tool/model/metamodels/metamodels.js';
import { Systems } from '#dist/tool/model/systems.js';
import { history } from '../support/live-ledger.js';
import { rulesWith, Story } from '../support/story.js';
import { scope } from '../support/wire.js';

const keys = Array.from({ length: 200 }, (_, n) => `order-${n}`);
const followed = keys.filter((key) => crc32(key) % 10 === 0);
const others = keys.filter((key) => !followed.includes(key));

/** Gives the story to a Tool that follows one key in `oneIn`, and lets it count the lifecycles. */
function monitored(story, { oneIn, isSplit = true }) {
  const own = { partition: 1, partitions: oneIn, followed: 1 };
  const systems = new Systems(
    { intervalMs: 1000, tolerance: 3, retentionMs: 60_000, leastSilenceMs: 0, maxOpen: 1000, history, own },
    { changed() {}, expired() {} },
    [{ ...scope, rules: rulesWith({ sources: null, withinMs: 1000 }), constraints: [] }],
    new Metamodels(),
  );
  const model = systems.modelOf(scope, 0);
  for (const process of story.processes) process.ending = 'clean';
  for (const batch of story.processes.flatMap((process) => process.batches())) {
    const splitter = new BatchSplitter(own);
    for (const row of unpackBatch(batch)) splitter.add(row);
    const [part] = splitter.take(batch);
    if (isSplit) model.observe(batchIn(part), batch.sentAtMs, part);
    else model.observe(batch, batch.sentAtMs);
  }
  for (const nowMs of [10_000, 12_000, 14_000]) systems.tick(nowMs);
  return model;
}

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
  };
  for (const [name, [expected, release]] of Object.entries(cases))
    it(`classes the events as one that follows all does, if a component ${name}`, () => {
      const whole = classesOf(monitored(relayed(release), { oneIn: 1 }));
      expect(new Set(whole)).to.deep.equal(new Set([expected]));
      for (const isSplit of [true, false])
        expect(classesOf(monitored(relayed(release), { oneIn: 10, isSplit }))).to.deep.equal(whole);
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
