import { expect } from 'chai';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { MonitoredShop } from '../support/live-ledger.js';

describe('a message that is gone from a queue with several consumers', () => {
  const lost = ['gone: failed billing>sink: unexplained'];
  const unobserved = ['gone: unknown billing>sink: its consumer has no adapter'];
  const silent = ['gone: unknown billing>sink: observations are missing'];
  let shop;
  const send = (key = 'gone') => shop.billing.handle(shop.story.emit(key), 'out');
  const findingsAt = (timeMs) => (shop.until(timeMs), shop.findings);
  const findingsWith = (consumers) => {
    // It takes two heartbeats to show that a consumer has room.
    shop.queues.out = { consumers };
    shop.until(shop.nowMs + 2000);
    send();
    return findingsAt(shop.nowMs + 30_000);
  };
  beforeEach(() => (shop = new MonitoredShop({ rules: { withinMs: 5000 } })));

  it('is lost if every one has an adapter', () => {
    shop.story.start('sink', 'out');
    expect(findingsWith(2)).to.deep.equal(lost);
  });

  it('is lost if they are a pool of workers in one process', () => {
    shop.sink.consumes('out').consumes('out');
    expect(findingsWith(3)).to.deep.equal(lost);
  });

  it('is lost if they are processes that joined one port of the proxy in turn', () => {
    shop.until(10_000);
    shop.sink.consumes('out').connections = 2;
    expect(findingsWith(2)).to.deep.equal(lost);
  });

  it('is in doubt if one has no adapter, also after that has left, and a later one is lost', () => {
    expect(findingsWith(2)).to.deep.equal(unobserved);
    expect(shop.lookUp('gone').detail).to.include('Give every instance an adapter.');
    shop.restartTool();
    shop.queues = {};
    shop.until(60_000);
    send('later');
    expect(findingsAt(600_000)).to.deep.equal([...unobserved, 'later: failed billing>sink: unexplained']);
    expect(shop.tool.closed.counts.withdrawn).to.include({ lost: 0 });
  });

  it('is in doubt if one with no adapter left before the message was overdue', () => {
    shop.queues.out = { consumers: 2 };
    shop.until(3000);
    send();
    shop.queues = {};
    expect(findingsAt(60_000)).to.deep.equal(unobserved);
  });

  it('has no queue watched that a question would disturb', () => {
    for (const [queue, settings] of Object.entries({
      own: { isTemporary: true },
      brief: { expiresMs: 9000 },
      left: {},
    }))
      shop.sink.consumes(queue).note({ kind: 'queueDeclared', queue, detail: writeSettings(settings) });
    shop.queues.left = { consumers: 0 };
    shop.until(5000);
    const watched = () => shop.tool.queues.toWatch([shop.sink.id], shop.tool.topology);
    expect(watched()).to.deep.equal(['out']);
    shop.sink.consumes('left');
    shop.until(5000);
    expect(watched()).to.have.members(['out', 'left']);
  });

  for (const [what, happen] of Object.entries({
    'has reconnected': (sink) => (sink.note({ kind: 'severed' }), sink.consumes('out')),
    'has been restarted behind the proxy': (sink) => (sink.consumes('out').connections = 1),
    'has repeated its declarations': (sink) => sink.note({ ...sink.rows[0], subject: sink.rows.length }),
  }))
    it(`is in doubt if one has no adapter, and the other ${what}`, () => {
      shop.until(10_000);
      happen(shop.sink);
      expect(findingsWith(2)).to.deep.equal(unobserved);
    });

  for (const [live, expected] of [
    [2, lost],
    [1, unobserved],
  ])
    it(`is ${expected === lost ? 'lost' : 'in doubt'} if a process has ${live} of its 2 consumers left, and the broker counts 2`, () => {
      shop.sink.consumes('out').adapterState = { consumers: { out: live } };
      expect(findingsWith(2)).to.deep.equal(expected);
    });

  it('is lost if a process says that it has added a consumer long after its first', () => {
    shop.until(10_000);
    shop.sink.consumes('out').adapterState = { consumers: { out: 2 } };
    expect(findingsWith(2)).to.deep.equal(lost);
  });

  it('is lost though one reading counted a consumer that was just leaving', () => {
    shop.until(2000);
    send();
    shop.until(5000);
    shop.queues.out = { consumers: 2 };
    shop.until(6000);
    shop.queues = {};
    expect(findingsAt(30_000)).to.deep.equal(lost);
  });

  describe('of which one is frozen and stays connected', () => {
    let message;
    beforeEach(() => {
      shop.story.start('sink', 'out');
      shop.until(1000);
      shop.vanish(shop.sink);
      shop.until(5000);
      shop.queues.out = { consumers: 2 };
      message = send();
      shop.until(400_000);
      shop.restartTool();
      expect(findingsAt(900_000)).to.deep.equal(silent);
      shop.wake(shop.sink);
    });

    it('is never lost, and arrives when that wakes', () => {
      shop.until(902_000);
      shop.sink.handle(message);
      expect(findingsAt(930_000)).to.deep.equal(['gone: late']);
      expect(shop.tool.closed.counts.withdrawn).to.include({ lost: 0 });
    });

    it('is lost if that wakes, and does not have it', () => {
      expect(findingsAt(930_000)).to.deep.equal(lost);
    });
  });
});

describe('a message that is gone from a queue which a program with no adapter could poll', () => {
  const lost = ['gone: failed billing>sink: unexplained'];
  const polled = ['gone: unknown billing>sink: it was purged, or taken by a program with no adapter'];
  const hold = (shop) => shop.sink.take(shop.billing.handle(shop.story.emit('held'), 'out'));
  const withPrefetch = (shop, detail) => shop.sink.note({ kind: 'consuming', queue: 'out', detail });

  function findingsIf(arrange, rules) {
    const shop = new MonitoredShop({ rules: { withinMs: 5000, ...rules } });
    shop.sink.adapterState = { consumers: { out: 1 } };
    const held = arrange(shop);
    shop.until(3000);
    shop.billing.handle(shop.story.emit('gone'), 'out');
    shop.until(5000);
    shop.restartTool();
    held?.does?.('acked', 'finished');
    shop.until(60_000);
    return shop.findings.filter((finding) => finding.startsWith('gone'));
  }

  it('is lost if a consumer with room would have got it at once', () => {
    expect(findingsIf((shop) => (withPrefetch(shop, '2'), hold(shop)))).to.deep.equal(lost);
  });

  for (const [what, arrange] of Object.entries({
    'had no room in its prefetch': (shop) => (withPrefetch(shop, '1'), hold(shop)),
    'only polls, or was cancelled': (shop) => {
      shop.sink.adapterState.consumers.out = 0;
      shop.queues.out = { consumers: 0 };
    },
    'had ended': (shop) => (shop.sink.ending = 'clean'),
  }))
    it(`is in doubt if its consumer ${what}, unless the scenario says that there is no such program`, () => {
      expect(findingsIf(arrange)).to.deep.equal(polled);
      expect(findingsIf(arrange, { isFullyObserved: true })).to.deep.equal(lost);
    });
});
