import { expect } from 'chai';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { Flag } from '#dist/schemas/observation.js';
import { DefinitionsImporter } from '#dist/tool/model/definitions-importer.js';
import { MonitoredShop } from '../support/live-ledger.js';

describe("the Tool and a queue's policy", () => {
  const unseen = 'a policy or binding that EventSim cannot see may have moved it';
  let shop;
  const declare = (queue, settings = {}, flags = 0) =>
    shop.sink.note({ kind: 'queueDeclared', queue, flags, detail: writeSettings(settings) });
  const findingsAt = (timeMs) => (shop.until(timeMs), shop.findings);
  beforeEach(() => (shop = new MonitoredShop({ rules: { withinMs: 5000 } })));

  describe('for a rejected message', () => {
    function reject(key) {
      const message = shop.billing.handle(shop.story.emit(key), 'out');
      shop.sink.take(message).does('rejected', 'finished');
      return () => shop.sink.take(message, { flags: ['deadLettered'] }).does('acked', 'finished');
    }
    beforeEach(() => declare('out'));

    it('counts no loss while it is not stated, since it may retry the message', () => {
      const comeBack = reject('retried');
      expect(findingsAt(300_000)).to.deep.equal([`retried: unknown sink>sink: ${unseen}`]);
      expect(shop.lookUp('retried').detail).to.include('definitions: { policies: [] }');
      comeBack();
      expect(shop.until(320_000)).to.include({ succeeded: 2, recovered: 1, unknown: 0 });
      expect(shop.tool.closed.counts.withdrawn).to.include({ lost: 0 });
    });

    it('counts the loss once the queue is known to have none', () => {
      reject('dropped');
      shop.until(60_000);
      shop.statePolicy('out');
      expect(findingsAt(70_000)).to.deep.equal(['dropped: failed sink>sink: rejected']);
    });

    it('believes a message that came back over what is stated', () => {
      shop.statePolicy('out');
      reject('earlier')();
      shop.until(60_000);
      shop.restartTool();
      reject('later');
      expect(findingsAt(120_000)).to.deep.equal([`later: unknown sink>sink: ${unseen}`]);
      expect(shop.lookUp('later').detail).to.include('has come back to that queue');
    });
  });

  describe('for an unread queue that holds two of five messages', () => {
    /** The causes of the five, oldest first. */
    function causes(depth = 2) {
      for (let n = 0; n < 5; n++) shop.story.emit(`order-${n}`, 'unread');
      shop.queues.unread = { depth, consumers: 0 };
      shop.until(60_000);
      return [0, 1, 2, 3, 4]
        .map((n) => shop.lookUp(`order-${n}`))
        .map((each) => `${each.outcome}: ${each.cause}`);
    }
    const oldestAre = (fate) => [fate, fate, fate, 'unknown: no consumer', 'unknown: no consumer'];

    it('names the three that its max-length pushed out', () => {
      declare('unread');
      shop.statePolicy('unread', { maxLength: 2 });
      expect(causes()).to.deep.equal(oldestAre('neverEntered: overflow'));
    });

    it('names none if it holds them all', () => {
      declare('unread');
      shop.statePolicy('unread', { maxLength: 5 });
      expect(causes(5)).to.deep.equal(oldestAre('unknown: no consumer'));
    });

    it('says that three have left, if the policy is not stated', () => {
      declare('unread');
      expect(causes()).to.deep.equal(oldestAre(`unknown: ${unseen}`));
    });

    it('names none if it has priorities, and so may have dropped others', () => {
      declare('unread', { maxLength: 2 }, Flag.prioritized);
      expect(causes()).to.deep.equal(Array(5).fill('unknown: it may have overflowed'));
    });

    it('does not take the messages that were delivered since for dropped ones', () => {
      declare('out', { type: 'quorum', maxLength: 100 });
      const earlier = ['a', 'b', 'c'].map((key) => shop.story.emit(key, 'out'));
      shop.queues.out = { depth: 3, consumers: 0 };
      shop.until(30_000);
      for (const message of earlier) shop.sink.handle(message);
      shop.queues = {};
      shop.until(60_000);
      shop.story.emit('later', 'out');
      shop.queues.out = { depth: 1, consumers: 0 };
      expect(findingsAt(90_000).at(-1)).to.equal('later: unknown workload>sink: no consumer');
    });

    it('names none of those that two senders sent at once', () => {
      declare('unread', { maxLength: 2 });
      const other = shop.story.start('api');
      other.follow(other.send('unread', ['rival'], { flags: ['confirming'] }).row, 'confirmed');
      causes();
      expect(shop.lookUp('rival')).to.include({ outcome: 'unknown', cause: 'it may have overflowed' });
    });
  });

  it('is chosen for each queue that appears, and again when a declaration gives its type', () => {
    const asked = [];
    const policyOf = (queue, type) => (asked.push(`${queue} ${type}`), [{ kind: 'policyApplied', queue }]);
    const importer = new DefinitionsImporter(shop.tool, { declarations: [], policyOf });
    const askedAfter = (rows) => {
      shop.until(shop.nowMs + 1000);
      importer.take(rows);
      importer.update();
      return asked.splice(0);
    };
    expect(askedAfter([])).to.have.members(['in classic', 'out classic']);
    expect(askedAfter([])).to.deep.equal([]);
    expect(askedAfter([shop.story.emit('a', 'new').row])).to.deep.equal(['new classic']);
    expect(askedAfter([declare('new', { type: 'quorum' })])).to.deep.equal(['new quorum']);
  });
});
