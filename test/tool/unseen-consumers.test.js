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
    shop.queues.out = { consumers };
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

  it('is lost though one reading counted a consumer that was just leaving', () => {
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
