import { expect } from 'chai';
import { Flag, observation } from '#dist/schemas/observation.js';
import { Liveness } from '#dist/tool/model/liveness.js';
import { Snapshot } from '#dist/tool/model/elements/snapshot.js';
import { OwnElements } from '#dist/tool/model/elements/own-elements.js';
import { newLiveLedger, restoredFrom } from '../support/live-ledger.js';
import { rulesWith, Story } from '../support/story.js';

function livenessWithLog() {
  const [log, snapshot] = [[], new Snapshot()];
  snapshot.on('change', ({ change }) => log.push(`${change.op} ${change.class}`));
  const own = new OwnElements(snapshot, { bindingsOf: () => [] });
  return { log, liveness: new Liveness(own, { intervalMs: 1000, tolerance: 3 }) };
}

describe('liveness', () => {
  const heartbeat = (intervalMs) => ({
    incarnation: 'i',
    instance: 'a-1',
    adapter: 'probe',
    host: 'h',
    pid: 1,
    intervalMs,
    components: [{ name: 'a', consumes: ['q'], state: '{}', counts: { inFlight: 0 }, buffers: [] }],
  });

  it('allows the tolerance times the longer of our interval and theirs', () => {
    for (const [theirs, limitMs] of [
      [100, 3000],
      [2000, 6000],
    ]) {
      const { liveness } = livenessWithLog();
      liveness.beat(heartbeat(theirs), 0);
      expect([liveness.expire(limitMs), liveness.expire(limitMs + 1)]).to.deep.equal([0, 1]);
    }
  });

  it('remembers after a take-over which processes are gone', () => {
    const [before, after] = [livenessWithLog().liveness, livenessWithLog().liveness];
    before.beat({ ...heartbeat(1000), incarnation: 'staying' }, 0);
    before.depart('i');
    after.restore(structuredClone(before.save()));
    after.beat(heartbeat(1000), 1);
    expect(after.heartbeats.map(({ incarnation }) => incarnation)).to.deep.equal(['staying']);
  });

  it('says nothing of a heartbeat with no news, or of one from a process known to be gone', () => {
    const { log, liveness } = livenessWithLog();
    liveness.beat(heartbeat(1000), 0);
    liveness.beat(heartbeat(1000), 1);
    liveness.depart('i');
    liveness.beat(heartbeat(1000), 2);
    const parts = ['Machine', 'State', 'Buffer', 'Subscription'];
    expect(log).to.have.members([
      ...parts.map((name) => `add ${name}`),
      'add EPA',
      'update EPA',
      ...parts.map((name) => `remove ${name}`),
    ]);
  });
});

describe('the live ledger', () => {
  function ledgerOf(count, maxOpen, withinMs = 500) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    for (let n = 0; n < count; n++) sink.miss(story.emit(`k${n}`));
    const ledger = Object.assign(newLiveLedger({ retentionMs: 1000, maxOpen }), {
      rules: rulesWith({ withinMs }),
    });
    for (const batch of story.processes.flatMap((process) => process.batches())) ledger.add(batch, 0);
    return { ledger, alive: story.processes.map(({ id }) => id) };
  }

  it('calls nothing lost before its time is up, and counts it for good after the retention', () => {
    const { ledger, alive } = ledgerOf(3, 10);
    ledger.sweep(alive, 499);
    expect(ledger.tally(alive)).to.include({ emitted: 3, unknown: 3, lost: 0 });
    ledger.sweep(alive, 999);
    expect([ledger.tally(alive).lost, ledger.closed.counts.standing.emitted]).to.deep.equal([3, 0]);
    ledger.sweep(alive, 1000);
    expect(ledger.closed.counts.standing).to.include({ emitted: 3, unknown: 0, lost: 3 });
  });

  it('calls nothing lost before the retention is over, where no run has stated a `within`', () => {
    const { ledger, alive } = ledgerOf(3, 10, Infinity);
    ledger.sweep(alive, 999);
    expect(ledger.tally(alive)).to.include({ emitted: 3, unknown: 3, lost: 0 });
    ledger.sweep(alive, 1000);
    expect(ledger.tally(alive)).to.include({ emitted: 3, unknown: 0, lost: 3 });
  });

  it('withdraws the loss of an acked event that was held past the retention, and counts it once', () => {
    const countedWith = (retentionMs) => {
      const story = new Story();
      const [join, sink] = [story.start('join', 'in'), story.start('sink', 'out')];
      const ledger = newLiveLedger({ retentionMs, maxOpen: 10, rules: rulesWith({ withinMs: Infinity }) });
      const alive = story.processes.map(({ id }) => id);
      const hear = (atMs) => {
        ledger.sweep(alive, atMs);
        for (const batch of story.processes.flatMap((process) => process.batches())) ledger.add(batch, atMs);
      };
      sink.handle(join.handle(story.emit('prompt'), 'out'));
      const held = join.take(story.emit('held')).does('acked', 'finished');
      hear(0);
      sink.handle(held.send('out'));
      hear(5000);
      ledger.sweep(alive, 20_000);
      return { ...ledger.closed.counts.standing, withdrawn: ledger.closed.counts.withdrawn.lost };
    };
    expect(countedWith(4000)).to.include({ emitted: 2, succeeded: 2, lost: 0, withdrawn: 1 });
    expect(countedWith(8000)).to.include({ emitted: 2, succeeded: 2, lost: 0, withdrawn: 0 });
  });

  describe('when the sink has reported an event, and billing has not', () => {
    /** Billing dropped an earlier event at 0 ms, which is closed at 4000 ms. Returns how that one was counted. */
    function countedIf({ overtakenAtMs, skipsABatch = false, restartsAtMs }) {
      const story = new Story();
      const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
      const alive = story.processes.map(({ id }) => id);
      const fresh = () =>
        newLiveLedger({ retentionMs: 4000, maxOpen: 10, rules: rulesWith({ withinMs: Infinity }) });
      let ledger = fresh();
      const hear = (batches, atMs) => batches.forEach((batch) => ledger.add(batch, atMs));
      const pass = (key) => sink.handle(billing.handle(story.emit(key), 'out'));
      pass('first');
      billing.miss(story.emit('dropped'));
      for (const process of story.processes) hear(process.batches(), 0);
      pass('later');
      for (let nowMs = 0; nowMs <= 4000; nowMs += 200) {
        if (nowMs === overtakenAtMs)
          hear([...sink.batches(), ...(skipsABatch ? billing.batches(1).slice(-2) : [])], nowMs);
        if (nowMs === restartsAtMs) ledger = restoredFrom(ledger, fresh());
        ledger.sweep(alive, nowMs);
      }
      const { succeeded, lost, unknown } = ledger.closed.counts.standing;
      expect(succeeded).to.equal(1);
      return { lost, unknown };
    }

    it('counts a loss while that batch may be on its way, also after a take-over', () => {
      for (const overtakenAtMs of [3200, 4000])
        for (const restartsAtMs of [undefined, 4000])
          expect(countedIf({ overtakenAtMs, restartsAtMs })).to.deep.equal({ lost: 1, unknown: 0 });
    });

    it('is in doubt once the batch is overdue, or a later one has come', () => {
      for (const each of [{ overtakenAtMs: 2000 }, { overtakenAtMs: 4000, skipsABatch: true }])
        expect(countedIf(each)).to.deep.equal({ lost: 0, unknown: 1 });
    });
  });

  it('keeps its bound by counting the oldest early, as unknown', () => {
    const { ledger, alive } = ledgerOf(10, 4);
    ledger.sweep(alive, 1);
    expect([ledger.openCount, ledger.closed.counts.standing.unknown]).to.deep.equal([4, 6]);
  });

  it('forgets the exchanges, bindings and components of past requests, and keeps those in use', () => {
    const ledger = newLiveLedger({ retentionMs: 1000 });
    const { topology } = ledger;
    const learn = (kind, fields) => topology.learn(observation({ kind, component: 'client', ...fields }));
    const lasting = { exchange: 'shop', routingKey: 'paid' };
    learn('exchangeDeclared', { ...lasting, detail: 'direct' });
    learn('queueBound', { ...lasting, queue: 'work' });
    for (let n = 0; n < 60_000; n++) {
      const [own, reply] = [
        { exchange: `session-${n}` },
        { exchange: 'shop', routingKey: `${n}`, queue: 'work' },
      ];
      learn('exchangeDeclared', { ...own, detail: 'fanout', timeMs: n });
      learn('queueBound', { ...own, queue: 'work', timeMs: n });
      learn('queueBound', { ...reply, timeMs: n });
      learn('queueUnbound', { ...reply, timeMs: n + 1 });
      learn('exchangeDeleted', { ...own, timeMs: n + 1 });
      if (n % 5 === 0) {
        const story = new Story();
        const client = Object.assign(story.start(`client-${n}`), { id: `id-${n}` });
        client.send('work', [`key-${n}`]);
        for (const batch of client.batches()) ledger.add(batch, n);
      }
      if (n % 1000 === 0) ledger.sweep([], n);
    }
    const { flow, topology: containers } = ledger.save().ledger;
    const sizes = [...Object.values(containers), ...containers.queueBindings.values(), flow.senders];
    expect(Math.max(...sizes.map(({ size }) => size))).to.be.below(7000);
    expect([topology.queuesOf(lasting), topology.knows(lasting)]).to.deep.equal([['work'], true]);
  });

  it('forgets the queues of past requests, and keeps those that are bound or in use', () => {
    const ledger = newLiveLedger({ retentionMs: 1000, maxOpen: 10 });
    const { topology } = ledger;
    const learn = (kind, fields) => topology.learn(observation({ kind, component: 'client', ...fields }));
    const [news, errors] = ['news', 'errors'].map((exchange) => ({ exchange, routingKey: '' }));
    for (const route of [news, errors]) learn('exchangeDeclared', { ...route, detail: 'fanout' });
    learn('exchangeDeclared', { exchange: 'front', detail: 'fanout' });
    learn('exchangeBound', { exchange: 'front', peer: 'news' });
    learn('queueBound', { ...errors, queue: 'parked' });
    for (let n = 0; n < 200_000; n++) {
      const queue = n % 2 ? `amq.gen-${n}` : `reply-${n}`;
      if (n % 2) learn('queueBound', { ...news, routingKey: queue, queue });
      learn('received', { ...(n % 2 ? news : {}), routingKey: queue, queue, flags: Flag.autoAck });
      if (n % 1000 !== 0) continue;
      learn('received', { queue: 'work' });
      ledger.sweep([], n);
      expect(topology.consumersOf('work')).to.deep.equal(['client']);
    }
    const sizes = Object.values(topology.containers).map(({ size }) => size);
    expect(Math.max(...sizes, topology.queuesOf(news).length)).to.be.within(25_000, 55_000);
    expect(topology.consumersOf('reply-199998')).to.deep.equal(['client']);
    expect(topology.queuesOf(errors)).to.deep.equal(['parked']);
    expect(['front', 'news', 'errors'].filter((exchange) => topology.knows({ exchange }))).to.deep.equal([
      'errors',
    ]);
  });
});
