import { expect } from 'chai';
import { history, MonitoredShop } from '../support/live-ledger.js';

const unproven = 'unknown sink>sink: the work may or may not have been done';

describe('a success that rests on an early ack', () => {
  let shop;
  const open = (rules, limits) =>
    (shop = new MonitoredShop({ rules: { withinMs: 3000, ...rules }, history: { ...history, ...limits } }));
  const deliver = (key, flags, sink = shop.sink) =>
    sink.take(shop.billing.handle(shop.story.emit(key), 'out'), { flags });
  const findingsAt = (timeMs) => (shop.until(timeMs), shop.findings);

  it('is in doubt once its end is killed, however long that was frozen behind the proxy', () => {
    open();
    deliver('in its socket', ['autoAck', 'wire']);
    expect(shop.until(600_000)).to.include({ succeeded: 2 });
    shop.restartTool();
    shop.sink.note({ kind: 'severed' });
    expect(findingsAt(605_000)).to.deep.equal([`in its socket: ${unproven}`]);
  });

  it('is in doubt for as long as the proxy says that its end does not read', () => {
    open();
    deliver('in its socket', ['autoAck', 'wire']);
    shop.until(10_000);
    shop.sink.adapterState = { consumers: { out: 1 }, stalled: true };
    expect(findingsAt(20_000)).to.deep.equal([`in its socket: ${unproven}`]);
    shop.restartTool();
    expect(shop.until(30_000)).to.include({ succeeded: 1, unknown: 1 });
    shop.sink.adapterState = { consumers: { out: 1 } };
    expect(shop.until(60_000)).to.include({ succeeded: 2, unknown: 0 });
  });

  it('stands while its end runs, and when another instance dies', () => {
    open();
    const other = shop.story.start('sink', 'out');
    deliver('mine', ['autoAck', 'wire']);
    deliver('theirs', ['autoAck', 'wire'], other);
    shop.until(600_000);
    other.ending = 'crashed';
    expect(findingsAt(900_000)).to.deep.equal([`theirs: ${unproven}`]);
  });

  it('stands if its end exits cleanly, or the probe saw the work end', () => {
    open();
    const other = shop.story.start('sink', 'out');
    deliver('clean', ['autoAck']).does('finished');
    Object.assign(deliver('waited', ['autoAck'], other), { waited: true }).does('finished');
    shop.until(600_000);
    [shop.sink.ending, other.ending] = ['clean', 'killed'];
    expect(shop.until(900_000)).to.include({ succeeded: 3, unknown: 0 });
  });

  for (const [acks, earlyAckers, unknown] of [
    ['early', ['sink'], 1],
    ['late', [], 0],
  ])
    it(`gives ${unknown} in doubt with acks: ${acks}, if one of the processes behind a port hangs up`, () => {
      open({ earlyAckers });
      deliver('acked', ['wire']).does('acked', 'finished');
      shop.until(600_000);
      shop.sink.note({ kind: 'severed' });
      expect(shop.until(605_000)).to.include({ succeeded: 2 - unknown, unknown });
    });

  describe('and is no longer kept', () => {
    beforeEach(() => {
      open({}, { ordinary: 5 });
      for (let n = 0; n < 30; n++) deliver(`order-${n}`, ['autoAck']).does('finished');
      expect(shop.until(100_000)).to.include({ succeeded: 31 });
    });

    it('is counted as unknown all the same, and the list says that it lacks it', () => {
      shop.restartTool();
      shop.sink.ending = 'killed';
      expect(shop.until(400_000)).to.include({ emitted: 31, succeeded: 1, unknown: 30 });
      const { items, forgotten } = shop.list({ outcome: ['unknown'] });
      expect([items.length, forgotten]).to.deep.equal([5, 25]);
      expect(shop.tool.closed.counts.hops.map(({ to, count }) => [to, count])).to.deep.equal([['sink', 30]]);
    });

    it('is a success again if its end was only frozen, and wakes', () => {
      shop.vanish(shop.sink);
      expect(shop.until(400_000)).to.include({ succeeded: 1, unknown: 30 });
      shop.restartTool();
      shop.wake(shop.sink);
      expect(shop.until(420_000)).to.include({ emitted: 31, succeeded: 31, unknown: 0 });
      expect(shop.tool.closed.counts.hops).to.deep.equal([]);
    });
  });
});
