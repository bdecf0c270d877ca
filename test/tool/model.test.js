import { expect } from 'chai';
import { LiveLedger } from '#dist/tool/live-ledger.js';
import { Liveness } from '#dist/tool/liveness.js';
import { Snapshot } from '#dist/tool/snapshot.js';
import { rulesWith, Story } from '../support/story.js';

function snapshotWithLog() {
  const log = [];
  return { log, snapshot: new Snapshot((change) => log.push(`${change.op} ${change.class} ${change.id}`)) };
}

describe('the snapshot', () => {
  it('ignores a mutation that is repeated or overtaken, even after a removal', () => {
    const { log, snapshot } = snapshotWithLog();
    for (const [op, version] of [
      ['add', 1],
      ['add', 1],
      ['update', 3],
      ['update', 2],
      ['remove', 4],
      ['add', 1],
    ]) {
      snapshot.apply({ op, version, class: 'Channel', id: 'a', payload: Buffer.alloc(0) }, 'mutation');
    }
    expect(log).to.deep.equal(['add Channel a', 'update Channel a', 'remove Channel a']);
  });
});

describe('liveness', () => {
  const heartbeat = (intervalMs) => ({
    incarnation: 'i',
    instance: 'a-1',
    adapter: 'probe',
    host: 'h',
    pid: 1,
    intervalMs,
    components: [{ name: 'a', consumes: [], state: '{}' }],
  });

  it('allows the tolerance times the longer of our interval and theirs', () => {
    for (const [theirs, limitMs] of [
      [100, 3000],
      [2000, 6000],
    ]) {
      const liveness = new Liveness(snapshotWithLog().snapshot, { intervalMs: 1000, tolerance: 3 });
      liveness.beat(heartbeat(theirs), 0);
      expect([liveness.expire(limitMs), liveness.expire(limitMs + 1)]).to.deep.equal([0, 1]);
    }
  });

  it('says nothing of a heartbeat with no news, or of one from a process known to be gone', () => {
    const { log, snapshot } = snapshotWithLog();
    const liveness = new Liveness(snapshot, { intervalMs: 1000, tolerance: 3 });
    liveness.beat(heartbeat(1000), 0);
    liveness.beat(heartbeat(1000), 1);
    liveness.depart('i');
    liveness.beat(heartbeat(1000), 2);
    expect(log).to.deep.equal([
      'add Instance i/a',
      'add Component a',
      'remove Instance i/a',
      'update Component a',
    ]);
  });
});

describe('the live ledger', () => {
  function ledgerOf(count, maxOpen) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    for (let n = 0; n < count; n++) sink.miss(story.emit(`k${n}`));
    const ledger = Object.assign(new LiveLedger({ retentionMs: 1000, maxOpen }), {
      rules: rulesWith({ withinMs: 0 }),
    });
    for (const batch of story.processes.flatMap((process) => process.batches())) ledger.add(batch, 0);
    return { ledger, alive: story.processes.map(({ id }) => id) };
  }

  it('calls nothing lost before its time is up', () => {
    const { ledger, alive } = ledgerOf(3, 10);
    ledger.sweep(alive, 999);
    expect(ledger.tally(alive)).to.include({ emitted: 3, unknown: 3, lost: 0 });
    ledger.sweep(alive, 1000);
    expect(ledger.tally(alive)).to.include({ emitted: 3, unknown: 0, lost: 3 });
  });

  it('keeps its bound by counting the oldest early, as unknown', () => {
    const { ledger, alive } = ledgerOf(10, 4);
    ledger.sweep(alive, 1);
    expect([ledger.openCount, ledger.closed.unknown]).to.deep.equal([4, 6]);
  });
});
