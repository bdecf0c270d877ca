import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import { bundleKey, messageId } from '#dist/schemas/origin.js';
import { LiveLedger } from '#dist/tool/model/live-ledger.js';
import { Story } from '../support/story.js';

const newLedger = () => new LiveLedger({ retentionMs: 30_000, maxOpen: 200_000 });

/** workload → billing → sink, watched by a Tool with its default settings. One event has already gone through. */
class MonitoredShop {
  story = new Story();
  billing = this.story.start('billing', 'in');
  sink = this.story.start('sink', 'out');
  tool = newLedger();
  #nowMs = 0;
  #reported = new Map();
  #ended = new Set();

  constructor() {
    this.pass('first');
  }

  pass(key) {
    this.sink.handle(this.billing.handle(this.story.emit(key), 'out'));
  }

  /** Billing acks the event and sends nothing yet. Returns the delivery. */
  hold(key) {
    return this.billing.take(this.story.emit(key)).does('acked', 'finished');
  }

  /** What these processes have not reported yet never reaches the Tool. */
  loseObservations(processes = this.story.processes) {
    for (const process of processes) this.#reported.set(process, process.rows.length);
  }

  /** Reports what has happened, lets the time pass with heartbeats, and returns the counts of closed lifecycles. */
  until(timeMs) {
    const running = () => this.story.processes.filter((process) => !this.#ended.has(process));
    for (const process of running()) {
      for (const batch of process.batches(1).slice(this.#reported.get(process)))
        this.tool.add({ ...batch, sentAtMs: this.#nowMs }, this.#nowMs);
      this.#reported.set(process, process.rows.length);
      if (process.ending) this.#ended.add(process);
    }
    while (this.#nowMs < timeMs) {
      this.#nowMs += 1000;
      for (const { id, rows, component: name } of running())
        this.tool.hear({ incarnation: id, observed: rows.length, components: [{ name }] }, this.#nowMs);
      this.tool.sweep(
        running().map(({ id }) => id),
        this.#nowMs,
      );
    }
    this.story.nowMs = this.#nowMs;
    return this.tool.closed;
  }

  restartTool() {
    const [before, copy] = [this.tool, (value) => deserialize(serialize(value))];
    this.tool = newLedger();
    this.tool.restore(copy(before.save()));
    for (const piece of before.store.saveLifecycles(10)) this.tool.store.restoreLifecycles(copy(piece));
  }
}

describe('a lifecycle that the Tool has closed', () => {
  let shop;
  beforeEach(() => (shop = new MonitoredShop()));

  it('is a standing loss from two to seven minutes later, unless it has moved again', () => {
    const held = shop.hold('held');
    shop.hold('swallowed');
    expect(shop.until(140_000)).to.include({ lost: 2 });
    expect(shop.tool.standingLosses).to.equal(0);
    shop.restartTool();
    shop.sink.handle(held.send('out'));
    const standing = [150_000, 450_000, 451_000].map(
      (timeMs) => (shop.until(timeMs), shop.tool.standingLosses),
    );
    expect(standing).to.deep.equal([1, 1, 0]);
    expect(shop.tool.closed).to.include({ emitted: 3, succeeded: 2, lost: 1 });
  });

  it('opens again when the bundle in which it travels moves', () => {
    const packer = shop.story.start('packer', 'packs');
    shop.sink.handle(packer.handle(shop.billing.handle(shop.story.emit('plain'), 'packs'), 'out'));
    const pack = shop.hold('packed').send('packs', { flags: ['bundled'] });
    const keys = [bundleKey(messageId(shop.billing.id, pack.row.subject))];
    const held = packer.take({ ...pack, keys }).does('acked', 'finished');
    expect(shop.until(200_000)).to.include({ succeeded: 2, lost: 1 });
    shop.restartTool();
    shop.sink.handle(held.send('out'));
    expect(shop.until(240_000)).to.include({ emitted: 3, succeeded: 3 });
  });

  it('is not called lost once the process whose observations were missing has been forgotten', () => {
    const audit = shop.story.start('audit', 'in');
    audit.handle(shop.story.emit('audited'), 'out');
    const event = shop.story.emit('seen in part');
    shop.until(1000);
    shop.sink.handle(shop.billing.handle(event, 'out'));
    shop.loseObservations([shop.billing, shop.sink]);
    shop.billing.ending = shop.sink.ending = 'clean';
    shop.until(200_000);
    shop.restartTool();
    audit.handle(event);
    expect(shop.until(240_000)).to.include({ lost: 0 });
    expect(shop.tool.withdrawn).to.include({ unknown: 1 });
  });

  it('stays lost once a process that had a part in it has been forgotten', () => {
    const api = shop.story.start('api');
    const held = shop.billing.take(api.send('in', ['held'])).does('acked', 'finished');
    api.ending = 'killed';
    shop.until(200_000);
    shop.sink.handle(held.send('out'));
    expect(shop.until(240_000)).to.include({ emitted: 2, lost: 1 });
    expect(shop.tool.standingLosses).to.equal(1);
  });

  it('does not pile up the steps of a key that keeps coming back', () => {
    shop.hold('again');
    for (let minute = 1; minute <= 5; minute++) {
      shop.until(minute * 60_000);
      shop.pass('again');
    }
    expect(shop.until(400_000)).to.include({ emitted: 2, unknown: 1 });
    expect(shop.tool.withdrawn).to.include({ emitted: 1 });
    expect([...shop.tool.store.saveLifecycles(10)]).to.deep.equal([]);
  });
});

describe('a Tool that has missed the start of the application', () => {
  let shop;
  beforeEach(() => (shop = new MonitoredShop()));

  function join() {
    shop.loseObservations();
    shop.until(5000);
    shop.pass('later');
  }

  it('is sure of a later loss, though another process then drops an observation', () => {
    const other = shop.story.start('other', 'elsewhere');
    join();
    shop.hold('swallowed');
    shop.until(20_000);
    shop.loseObservations([other.consumes('more')]);
    expect(shop.until(60_000)).to.include({ succeeded: 1, lost: 1 });
  });

  it('doubts a redelivery, whose first delivery it may have missed', () => {
    const foreign = { row: { subject: 0 }, sender: { component: '', id: '' }, queue: 'in', keys: ['old'] };
    const first = shop.billing.take(foreign);
    shop.sink.handle(first.send('out'));
    first.does('requeued', 'finished');
    join();
    shop.billing.take(foreign, { flags: ['redelivered'] }).does('acked', 'finished');
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 1 });
  });

  it('doubts what a proxied relay sends for no cause that it saw', () => {
    const relay = shop.story.start('relay', 'early');
    join();
    shop.sink.handle(relay.handle(shop.story.emit('relayed', 'early'), 'out'));
    shop.billing.handle(relay.send('in', ['first'], { flags: ['wire'] }));
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 1 });
  });
});
