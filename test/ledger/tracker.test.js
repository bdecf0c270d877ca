import { expect } from 'chai';
import fc from 'fast-check';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { bundleKey, messageId } from '#dist/schemas/origin.js';
import { eventListOf, LossBook } from '#dist/simulation/console/loss-book.js';
import { Watch } from '#dist/simulation/run/watch.js';
import { history, newLiveLedger, restoredFrom } from '../support/live-ledger.js';
import { at, rulesWith, Story } from '../support/story.js';

const tickMs = 500;
const withinMs = 10_000;

/** The run, the console and the Tool, each with its own ledger and with the limits that it has by default. */
class Followers {
  constructor(story, rules = rulesWith({ withinMs })) {
    this.story = story;
    this.watches = [false, true].map((isEndless) => {
      const ledger = new Ledger();
      return { ledger, watch: new Watch(ledger, rules, isEndless) };
    });
    this.book = new LossBook(this.watches[1].watch);
    this.tool = Object.assign(newLiveLedger(), { rules });
  }

  receive(batch, nowMs) {
    for (const { ledger, watch } of this.watches) watch.take(ledger.add(batch, nowMs), nowMs);
    this.tool.add(batch, nowMs);
  }

  /** Receives all that has been observed so far. */
  receiveAll(nowMs, processes = this.story.processes) {
    for (const batch of processes.flatMap((process) => process.batches())) this.receive(batch, nowMs);
  }

  /** The lifecycles that the Tool's `/snapshot` shows. */
  get snapshot() {
    return this.tool.tally(this.story.processes.map(({ id }) => id));
  }

  replaceTool() {
    this.tool = restoredFrom(this.tool, newLiveLedger());
  }

  /** Does what each one's timer does. Fails unless all give the same counts, and returns those. */
  countsAt(nowMs) {
    const { workload, processes } = this.story;
    const heartbeats = processes
      .filter((process) => process !== workload)
      .map(({ id, component, rows }) => ({
        incarnation: id,
        observed: rows.length,
        components: [{ name: component, state: '{}', counts: { received: 0, inFlight: 0 } }],
      }));
    const alive = processes.map(({ id }) => id);
    const [run, ofConsole] = this.watches.map(({ watch }) => {
      watch.see({ heartbeats, ownIncarnation: workload.id });
      return watch.lifecycles(nowMs);
    });
    this.watches[1].watch.retire(nowMs);
    for (const heartbeat of heartbeats) this.tool.hear(heartbeat, nowMs);
    this.tool.sweep(alive, nowMs);

    const { emitted, succeeded, open, overdue, lost } = run;
    const areEndsGuessed = this.tool.rules.endsAt.length === 0;
    const atGuessedEnds = areEndsGuessed ? emitted - open : 0;
    const onHops = this.book.losses.reduce((sum, { count }) => sum + count, 0);
    expect(
      {
        tool: this.tool.lifecycles(alive, nowMs),
        console: ofConsole,
        page: this.book.counts,
        onHops,
      },
      `at ${nowMs} ms`,
    ).to.deep.equal({
      // The Tool never stops, so its `open` is the backlog, and leaves out what it has closed.
      tool: {
        ...run,
        open: open - this.tool.closed.counts.of('lost') - this.tool.closed.counts.of('unknown'),
      },
      console: run,
      page: {
        succeeded,
        open: open - overdue,
        lost,
        unknown: overdue - lost + atGuessedEnds,
        areEndsGuessed,
      },
      onHops: lost,
    });
    return run;
  }
}

function pipeline(rules) {
  const story = new Story();
  const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
  return { story, billing, sink, followers: new Followers(story, rules) };
}

describe('the lifecycles of a running system, as a run, the console and the Tool count them', () => {
  it('are none while nothing has been sent', () => {
    const { followers } = pipeline();
    followers.receiveAll(0);
    expect(followers.countsAt(15_000)).to.deep.equal({
      emitted: 0,
      succeeded: 0,
      open: 0,
      overdue: 0,
      lost: 0,
    });
  });

  it('are one of each at 15 s, given one success and one drop', () => {
    const { story, billing, sink, followers } = pipeline();
    sink.handle(billing.handle(story.emit('fine'), 'out'));
    billing.miss(story.emit('dropped'));
    followers.receiveAll(0);
    expect(followers.countsAt(9999)).to.deep.equal({
      emitted: 2,
      succeeded: 1,
      open: 1,
      overdue: 0,
      lost: 0,
    });
    expect(followers.snapshot).to.include({ emitted: 2, succeeded: 1, unknown: 1, lost: 0 });
    for (const nowMs of [10_000, 15_000, 30_000, 60_000]) {
      expect(followers.countsAt(nowMs)).to.deep.equal({
        emitted: 2,
        succeeded: 1,
        open: 1,
        overdue: 1,
        lost: 1,
      });
      expect(followers.snapshot).to.include({ emitted: 2, succeeded: 1, unknown: 0, lost: 1 });
    }
    expect(followers.tool.closed.counts.standing).to.include({ emitted: 2, succeeded: 1, neverEntered: 1 });
    expect(followers.tool.lifecycles([], 60_000)).to.include({ open: 0, lost: 1 });
  });

  it('are the same for a Tool that takes over from another', () => {
    const { story, billing, sink, followers } = pipeline();
    sink.handle(billing.handle(story.emit('closed'), 'out'));
    followers.receiveAll(0);
    sink.handle(billing.handle(story.emit('fine'), 'out'));
    billing.miss(story.emit('dropped'));
    followers.receiveAll(25_000);
    for (const [nowMs, lost] of [
      [30_000, 0],
      [34_999, 0],
      [35_000, 1],
      [60_000, 1],
    ]) {
      followers.replaceTool();
      expect(followers.countsAt(nowMs)).to.include({ emitted: 3, succeeded: 2, lost });
    }
    followers.replaceTool();
    sink.handle(billing.send('out', ['closed']));
    followers.receiveAll(61_000);
    expect(followers.countsAt(61_000)).to.include({ emitted: 3, succeeded: 2 });
  });

  it('withdraw a loss when the event moves again, even after it was closed and the Tool replaced', () => {
    const { story, billing, sink, followers } = pipeline();
    sink.handle(billing.handle(story.emit('fine'), 'out'));
    const held = billing.take(story.emit('held')).does('acked', 'finished');
    billing.miss(story.emit('dropped'));
    followers.receiveAll(0);
    for (const nowMs of [10_000, 30_000, 60_000])
      expect(followers.countsAt(nowMs)).to.include({ emitted: 3, succeeded: 1, lost: 2 });
    followers.replaceTool();
    sink.handle(held.send('out'));
    followers.receiveAll(61_000);
    for (const nowMs of [61_000, 100_000])
      expect(followers.countsAt(nowMs)).to.include({ emitted: 3, succeeded: 2, lost: 1 });
    expect(followers.tool.closed.counts.standing).to.include({
      emitted: 3,
      succeeded: 2,
      failed: 0,
      neverEntered: 1,
    });
    expect(followers.tool.closed.counts.withdrawn).to.include({ emitted: 1, failed: 1 });
  });

  it('keep only so many losses, and can take back only those', () => {
    const { story, billing, sink } = pipeline();
    const held = Array.from({ length: 101 }, (_, n) => billing.take(story.emit(`held-${n}`)));
    for (const delivery of held) delivery.does('acked', 'finished');
    const tool = newLiveLedger({ rules: rulesWith({ withinMs }), history: { ...history, lifecycles: 100 } });
    function closedAfter(nowMs) {
      for (const batch of story.processes.flatMap((process) => process.batches())) tool.add(batch, nowMs);
      tool.sweep(
        story.processes.map(({ id }) => id),
        nowMs + 30_000,
      );
      return tool.closed.counts.standing;
    }
    expect(closedAfter(0)).to.include({ lost: 101 });
    for (const delivery of held) sink.handle(delivery.send('out'));
    expect(closedAfter(40_000)).to.include({ emitted: 101, succeeded: 100, lost: 1 });
  });

  it('are exact for the events that begin after a late start, and doubt only the earlier ones', () => {
    const { story, billing, sink, followers } = pipeline();
    const [queued, halfSeen] = [story.emit('queued'), billing.take(story.emit('half seen'))];
    sink.handle(halfSeen.send('out'));
    const missed = story.processes.map(({ rows }) => rows.length);
    function receiveTheRest() {
      for (const [index, process] of story.processes.entries())
        for (const batch of process.batches(1).slice(missed[index], -1))
          followers.receive(batch, batch.sentAtMs);
    }
    billing.miss(story.emit('as it joined'));
    receiveTheRest();
    followers.countsAt(100);

    story.nowMs = 3000;
    halfSeen.does('acked', 'finished');
    billing.miss(queued);
    sink.handle(billing.handle(story.emit('fine'), 'out'));
    billing.miss(story.emit('dropped'));
    billing.handle(story.emit('swallowed'));
    receiveTheRest();
    for (const nowMs of [4000, 5000]) followers.countsAt(nowMs);
    expect(followers.countsAt(60_000)).to.include({ succeeded: 1, lost: 2 });
    const lost = eventListOf(followers.book).events.filter(({ states }) => states.includes('lost'));
    expect(lost.map(({ key }) => key)).to.have.members(['dropped', 'swallowed']);
  });

  it('have no loss where only the observations of an event were lost', () => {
    const { story, billing, sink, followers } = pipeline();
    const delivery = billing.take(story.emit('fine')).does('acked', 'finished');
    followers.receiveAll(0);
    sink.handle(delivery.send('out'));
    for (const nowMs of [1000, 2000, 3000]) followers.countsAt(nowMs);
    for (const nowMs of [15_000, 60_000])
      expect(followers.countsAt(nowMs)).to.include({ overdue: 1, lost: 0 });
  });

  it('count an event that `mayEndAt` lets stop as succeeded, once it has been silent for `within`', () => {
    const { story, billing, sink, followers } = pipeline(rulesWith({ withinMs, mayEndAt: [at('billing')] }));
    sink.handle(billing.handle(story.emit('passed on'), 'out'));
    billing.handle(story.emit('filtered'));
    followers.receiveAll(0);
    expect(followers.countsAt(5000)).to.include({ succeeded: 1, open: 1 });
    for (const nowMs of [15_000, 60_000])
      expect(followers.countsAt(nowMs)).to.include({ succeeded: 2, open: 0 });
  });

  it('count no success at a guessed end, and a loss there once it turns out not to be one', () => {
    const { story, billing, sink, followers } = pipeline(rulesWith({ withinMs, endsAt: [] }));
    billing.handle(story.emit('swallowed'));
    followers.receiveAll(0);
    expect(followers.countsAt(0)).to.include({ emitted: 1, succeeded: 0, open: 0 });
    sink.handle(billing.handle(story.emit('fine'), 'out'));
    followers.receiveAll(1000);
    for (const nowMs of [15_000, 60_000])
      expect(followers.countsAt(nowMs)).to.include({ emitted: 2, succeeded: 0, overdue: 1, lost: 1 });
  });

  it("follow an event through a bundle, whose last step may be reported before the event's own", () => {
    const { story, billing, sink, followers } = pipeline();
    const delivery = billing.take(story.emit('packed')).does('acked', 'finished');
    const pack = delivery.send('out', { flags: ['bundled'] });
    sink.handle({ ...pack, keys: [bundleKey(messageId(billing.id, pack.row.subject))] });
    followers.receiveAll(0, [sink]);
    followers.receiveAll(1000);
    for (const nowMs of [1000, 30_000, 31_000, 90_000])
      expect(followers.countsAt(nowMs)).to.include({ emitted: 1, succeeded: 1 });
  });
});

/** For each fate, the steps that follow the event's publish. A number is a wait in milliseconds. */
const fates = {
  succeeds: ['forward', 'finish'],
  droppedBeforeBilling: ['dropAtBilling'],
  droppedBeforeSink: ['forward', 'dropAtSink'],
  swallowed: ['ackOnly'],
  neverDelivered: [],
  acksFirst: ['ackOnly', 'sendHeld', 'finish'],
  heldBriefly: ['ackOnly', 3000, 'sendHeld', 'finish'],
  heldPastWithin: ['ackOnly', 15_000, 'sendHeld', 'finish'],
  heldPastRetention: ['ackOnly', 33_000, 'sendHeld', 'finish'],
};
const standingAfter = {
  emit: 'queued',
  forward: 'queued',
  sendHeld: 'queued',
  finish: 'succeeded',
  dropAtBilling: 'stopped',
  dropAtSink: 'stopped',
  ackOnly: 'stopped',
};

/** Each batch arrives up to 2 ticks late, and may be repeated later. With `mayLose`, it may never arrive. */
const historiesWith = ({ mayLose }) =>
  fc.array(
    fc.record({
      fate: fc.constantFrom(...Object.keys(fates)),
      startTick: fc.nat(20),
      transits: fc.array(
        fc.record({
          delayTicks: fc.nat(2),
          repeatTicks: fc.option(fc.nat(80), { freq: 2 }),
          isLost: mayLose ? fc.boolean() : fc.constant(false),
        }),
        { minLength: 4, maxLength: 4 },
      ),
    }),
    { maxLength: 8 },
  );

/**
 * Plays a history one tick at a time. The observations of a step travel together. `check` is given the counts and
 * the truth, which is kept from the steps that were played and owes nothing to the ledger.
 */
function play(history, check) {
  const { story, billing, sink, followers } = pipeline();
  followers.receiveAll(0);
  const actions = {
    emit: (event) => (event.message = story.emit(event.key)),
    forward: (event) => (event.message = billing.handle(event.message, 'out')),
    ackOnly: (event) => (event.delivery = billing.take(event.message).does('acked', 'finished')),
    sendHeld: (event) => (event.message = event.delivery.send('out')),
    finish: (event) => sink.handle(event.message),
    dropAtBilling: (event) => billing.miss(event.message),
    dropAtSink: (event) => sink.miss(event.message),
  };
  const events = history.map(({ fate, startTick, transits }, index) => ({
    key: `event-${index}`,
    fate,
    steps: ['emit', ...fates[fate]],
    transits: [...transits],
    nextTick: startTick,
    heardAtTick: 0,
  }));
  const arrivals = [];
  let busyUntilTick = 0;

  function step(event, tick) {
    const name = event.steps.shift();
    const rowsBefore = story.processes.map(({ rows }) => rows.length);
    actions[name](event);
    event.standing = standingAfter[name];
    event.nextTick = tick + (typeof event.steps[0] === 'number' ? event.steps.shift() / tickMs : 1);
    const { delayTicks, repeatTicks, isLost } = event.transits.shift();
    const batches = story.processes.flatMap((process, index) =>
      process.batches(1).slice(rowsBefore[index], -1),
    );
    if (isLost) return;
    arrivals.push([tick + delayTicks, batches]);
    if (repeatTicks !== null) arrivals.push([tick + delayTicks + repeatTicks, batches]);
    event.heardAtTick = Math.max(event.heardAtTick, tick + delayTicks);
    // A doubt that a late batch caused is looked at again within a second.
    busyUntilTick = Math.max(busyUntilTick, tick + delayTicks + 2);
  }

  for (let tick = 0; tick <= 120; tick += tick < 100 ? 1 : 10) {
    story.nowMs = tick * tickMs;
    for (const event of events) if (event.nextTick === tick && event.steps.length > 0) step(event, tick);
    for (const [atTick, batches] of arrivals)
      if (atTick === tick) for (const batch of batches) followers.receive(batch, tick * tickMs);
    const sent = events.filter(({ standing }) => standing);
    const open = sent.filter(({ standing }) => standing !== 'succeeded');
    const overdue = open.filter(({ heardAtTick }) => (tick - heardAtTick) * tickMs >= withinMs);
    const truth = {
      emitted: sent.length,
      succeeded: sent.length - open.length,
      open: open.length,
      overdue: overdue.length,
      lost: overdue.filter(({ standing }) => standing === 'stopped').length,
    };
    check({ followers, events, truth, nowMs: tick * tickMs, isSettled: tick > busyUntilTick });
  }
}

describe('a run, the console and the Tool, given the same generated history', () => {
  const seeded = { seed: 14, numRuns: Number(process.env.PROPERTY_RUNS ?? 60) };

  it('agree with each other and with the truth, though batches come late, twice and out of order', () => {
    let hasSeenEveryState = false;
    const check = ({ followers, truth, nowMs, isSettled }) => {
      const counts = followers.countsAt(nowMs);
      if (!isSettled) return;
      expect(counts, `at ${nowMs} ms`).to.deep.equal(truth);
      const { succeeded, lost } = followers.snapshot;
      expect([succeeded, lost], `the snapshot at ${nowMs} ms`).to.deep.equal([truth.succeeded, truth.lost]);
      hasSeenEveryState ||= truth.succeeded > 0 && truth.lost > 0 && truth.overdue > truth.lost;
    };
    fc.assert(
      fc.property(historiesWith({ mayLose: false }), (history) => play(history, check)),
      seeded,
    );
    expect(hasSeenEveryState).to.equal(true);
  });

  it('agree, and call no event lost or succeeded that was not, when batches never arrive', () => {
    let hasDoubted = false;
    const check = ({ followers, events, truth, nowMs }) => {
      const { succeeded, lost } = followers.countsAt(nowMs);
      const mayLookLost = events.filter(
        ({ fate }) => !['succeeds', 'acksFirst', 'heldBriefly', 'neverDelivered'].includes(fate),
      );
      const listed = eventListOf(followers.book).events.filter(({ states }) => states.includes('lost'));
      expect(listed).to.have.length(lost);
      expect(mayLookLost.map(({ key }) => key)).to.include.members(listed.map(({ key }) => key));
      expect(succeeded).to.be.at.most(truth.succeeded);
      hasDoubted ||= nowMs === 60_000 && lost < truth.lost;
    };
    fc.assert(
      fc.property(historiesWith({ mayLose: true }), (history) => play(history, check)),
      seeded,
    );
    expect(hasDoubted).to.equal(true);
  });
});
