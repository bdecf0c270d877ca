import { expect } from 'chai';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { eventListOf, LossBook } from '#dist/simulation/console/loss-book.js';
import { Watch } from '#dist/simulation/run/watch.js';
import { rulesWith, Story } from '../support/story.js';

/** So many events are dropped on their way to billing, and are overdue from 10 s on. */
function dropping(count) {
  const [story, ledger, rules] = [new Story(), new Ledger(), rulesWith()];
  const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
  const watch = new Watch(ledger, rules, true);
  const book = new LossBook(watch);
  const see = (...processes) =>
    watch.see({
      ownIncarnation: story.workload.id,
      heartbeats: processes.map(({ id }) => ({ incarnation: id, observed: 0, components: [] })),
    });
  const hearFrom = (...processes) => {
    for (const batch of processes.flatMap((process) => process.batches()))
      watch.take(ledger.add(batch, batch.sentAtMs), 0);
  };
  const pass = (key) => sink.handle(billing.handle(story.emit(key), 'out'));
  pass('first');
  for (let n = 0; n < count; n++) billing.miss(story.emit(`lost-${n}`));
  hearFrom(...story.processes);
  see(billing, sink);
  watch.lifecycles(0);
  return {
    book,
    sampleAt: (...times) => times.forEach((nowMs) => watch.lifecycles(nowMs)),
    retireAt: (nowMs) => watch.retire(nowMs),
    /** The sink reports an event before billing does. */
    overtake: () => (pass('later'), hearFrom(story.workload, sink)),
    catchUp: () => hearFrom(billing),
    pauseBilling: () => see(sink),
    resend: (key) => (sink.handle(billing.send('out', [key])), hearFrom(billing, sink)),
  };
}

const drop = { from: 'workload', to: 'billing', cause: 'drop' };

describe("the console's list of losses", () => {
  it("gives a trace that agrees with the list, while one process's batch overtakes another's", () => {
    const { book, sampleAt, overtake } = dropping(1);
    sampleAt(10_000);
    overtake();
    expect(eventListOf(book).events).to.deep.equal([{ key: 'lost-0', states: ['lost'], ...drop }]);
    expect(book.traceOf('lost-0').outcome.loss).to.deep.equal(drop);
  });

  it('settles every doubt once a late batch comes, also of more lifecycles than it judges at a time', () => {
    const { book, sampleAt, overtake, catchUp } = dropping(2500);
    overtake();
    sampleAt(9000, 10_000);
    expect(book.counts).to.include({ lost: 0, unknown: 2500 });
    catchUp();
    sampleAt(11_000, 12_000);
    expect(book.counts).to.include({ lost: 2500, unknown: 0 });
    expect(eventListOf(book).events.map(({ key, cause }) => `${key} ${cause}`)).to.deep.equal(
      Array.from({ length: 2500 }, (_, n) => `lost-${2499 - n} drop`),
    );
  });

  it('keeps a loss and its trace when the process is paused, and when the ledger forgets the lifecycle', () => {
    const { book, sampleAt, retireAt, pauseBilling } = dropping(1);
    sampleAt(10_000);
    pauseBilling();
    for (const nowMs of [20_000, 30_000]) {
      sampleAt(nowMs);
      retireAt(nowMs);
      expect([book.counts.lost, book.losses]).to.deep.equal([1, [{ ...drop, count: 1 }]]);
      expect(book.traceOf('lost-0').outcome.loss).to.deep.equal(drop);
    }
    expect([book.takeNewLosses(), book.takeNewLosses()]).to.deep.equal([[drop], []]);
  });

  it('does not call an event lost before it is overdue, and knows no key that it has not seen', () => {
    const { book } = dropping(1);
    expect(['lost-0', 'first', 'other'].map((key) => book.traceOf(key)?.outcome.class)).to.deep.equal([
      'unknown',
      'succeeded',
      undefined,
    ]);
    expect(book.traceOf('lost-0').inWords).to.equal('still under way');
  });

  it('says how many losses its list leaves out', () => {
    const { book, sampleAt } = dropping(10_003);
    sampleAt(10_000);
    expect(eventListOf(book).leftOut).to.deep.equal({ lost: 3, unknown: 0 });
  });

  it('takes a loss back when its lifecycle moves again', () => {
    const { book, sampleAt, resend } = dropping(2);
    sampleAt(10_000);
    resend('lost-0');
    sampleAt(11_000);
    expect(book.counts).to.deep.equal({ succeeded: 2, open: 0, lost: 1, unknown: 0, areEndsGuessed: false });
    expect([eventListOf(book).events.map(({ key }) => key), book.losses]).to.deep.equal([
      ['lost-1'],
      [{ ...drop, count: 1 }],
    ]);
  });
});
