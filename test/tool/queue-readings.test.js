import { expect } from 'chai';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { MonitoredShop } from '../support/live-ledger.js';

describe('a message that the Tool saw sent and not delivered', () => {
  let shop;
  const declare = (queue, settings) =>
    shop.sink.note({ kind: 'queueDeclared', queue, detail: writeSettings(settings) });
  const send = (key, queue = 'out') => shop.billing.handle(shop.story.emit(key), queue);
  const findingsAt = (timeMs) => (shop.until(timeMs), shop.findings);
  beforeEach(() => (shop = new MonitoredShop({ rules: { withinMs: 5000 } })));

  it('is stuck while its queue holds messages, and late when it arrives', () => {
    const message = send('slow');
    shop.queues.out = { depth: 7 };
    expect(findingsAt(60_000)).to.deep.equal(['slow: unknown billing>sink: still queued']);
    shop.queues.out = { depth: 7, consumers: 0 };
    expect(findingsAt(180_000)).to.deep.equal(['slow: unknown billing>sink: no consumer']);
    expect([shop.tool.standing('lost'), shop.tool.standing('unknown')]).to.deep.equal([0, 1]);
    shop.sink.handle(message);
    shop.queues = {};
    expect(findingsAt(200_000)).to.deep.equal(['slow: late']);
    expect(shop.tool.closed.counts.withdrawn).to.include({ lost: 0, unknown: 1 });
  });

  it('is lost once its queue is empty, also after a long wait and a restart', () => {
    declare('out', { ttlMs: 100_000 });
    send('expires');
    shop.queues.out = { depth: 1, consumers: 0 };
    shop.until(90_000);
    shop.restartTool();
    expect(findingsAt(100_000)).to.deep.equal(['expires: unknown billing>sink: no consumer']);
    shop.queues.out = { depth: 0, consumers: 0 };
    expect(findingsAt(110_000)).to.deep.equal(['expires: failed billing>sink: expired']);
    expect(shop.tool.readings.wantedAt(110_000)).to.deep.equal([]);
  });

  it('has expired when its TTL is over, though its queue is never empty', () => {
    declare('out', { ttlMs: 60_000 });
    send('expires');
    shop.queues.out = { depth: 500 };
    expect(findingsAt(60_000)).to.deep.equal(['expires: unknown billing>sink: still queued']);
    expect(findingsAt(80_000)).to.deep.equal(['expires: failed billing>sink: expired']);
  });

  it('is unroutable if its queue does not exist', () => {
    send('astray', 'nowhere');
    shop.queues.nowhere = { exists: false, consumers: 0 };
    expect(findingsAt(20_000)).to.deep.equal(['astray: failed billing>nowhere: unroutable']);
  });

  it('is not lost while the report of its delivery may be on its way', () => {
    shop.until(1000);
    const message = send('taken');
    shop.stalled.add(shop.sink);
    shop.sink.handle(message);
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 1 });
    shop.stalled.clear();
    expect(shop.until(70_000)).to.include({ succeeded: 2, unknown: 0 });
  });

  it('is not lost while its only consumer is frozen and still connected', () => {
    shop.until(1000);
    shop.vanish(shop.sink);
    shop.queues.out = { consumers: 1 };
    shop.until(5000);
    send('in its socket');
    expect(shop.until(600_000)).to.include({ lost: 0, unknown: 1 });
  });

  it('is not lost until the broker must have given up on a silent consumer, if another is alive', () => {
    shop.story.start('sink', 'out');
    shop.until(1000);
    shop.vanish(shop.sink);
    shop.until(5000);
    send('gone');
    expect(shop.until(200_000)).to.include({ lost: 0, unknown: 1 });
    expect(findingsAt(220_000)).to.deep.equal(['gone: failed billing>sink: unexplained']);
  });

  it('is lost with a queue that someone deleted, and not by an earlier death of its consumer', () => {
    declare('out', {});
    shop.sink.ending = 'crashed';
    shop.until(5000);
    send('deleted');
    shop.queues.out = { exists: false, consumers: 0 };
    expect(findingsAt(30_000)).to.deep.equal(['deleted: failed billing>sink: queue deleted']);
  });

  it('is in doubt where no adapter saw its exchange declared', () => {
    shop.hold('routed').send('paid', { exchange: 'scripted' });
    expect(findingsAt(60_000)).to.deep.equal([
      'routed: unknown billing>scripted/paid: no queue is known for its route',
    ]);
  });

  it("is blamed on a run's fault at the broker, if the run has told of it", () => {
    send('purged');
    shop.tool.runState = {
      disruptions: [{ cause: 'purgeQueue', queue: 'out', fromMs: null, toMs: 1000 }],
      final: null,
    };
    expect(findingsAt(30_000)).to.deep.equal(['purged: failed billing>sink: purgeQueue']);
  });

  it('is not lost by a queue that was empty before it was sent', () => {
    shop.until(2000);
    send('gone');
    expect(findingsAt(20_000)).to.deep.equal(['gone: failed billing>sink: unexplained']);
    send('waits');
    shop.queues.out = { depth: 1 };
    expect(findingsAt(60_000)[1]).to.equal('waits: unknown billing>sink: still queued');
    expect(shop.tool.closed.counts.withdrawn).to.include({ lost: 0 });
  });

  it('is not lost while the broker has not confirmed it', () => {
    shop.story.workload.send('in', ['blocked'], { flags: ['confirming'] });
    const taken = shop.billing.take(shop.story.emit('held up'));
    taken.send('out', { flags: ['confirming'] });
    taken.does('acked', 'finished');
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 2 });
  });

  it('is not called unroutable while a queue with bindings that no adapter saw holds messages', () => {
    shop.billing.note({ kind: 'exchangeDeclared', exchange: 'shop', detail: 'topic' });
    shop.billing.note({ kind: 'queueBound', exchange: 'shop', routingKey: 'new', queue: 'in' });
    const taken = shop.billing.take(shop.story.emit('routed'));
    taken.send('paid', { exchange: 'shop' });
    taken.does('acked', 'finished');
    shop.queues.out = { depth: 1 };
    expect(findingsAt(60_000)).to.deep.equal([
      'routed: unknown billing>shop/paid: no queue is known for its route',
    ]);
    shop.queues = {};
    expect(findingsAt(70_000)).to.deep.equal(['routed: failed billing>shop/paid: unroutable']);
  });

  it('is the only reason to need the depth of a queue', () => {
    shop.pass('fine');
    shop.hold('swallowed');
    shop.until(10_000);
    expect(shop.tool.readings.wantedAt(10_000)).to.deep.equal([]);
  });
});
