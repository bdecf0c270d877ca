import { expect } from 'chai';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { LossBook } from '#dist/simulation/console/loss-book.js';
import { Watch } from '#dist/simulation/run/watch.js';
import { rulesWith, Story } from '../support/story.js';

/** So many events are dropped on their way to billing, and are overdue from 10 s on. */
function dropping(count) {
  const [story, ledger, rules] = [new Story(), new Ledger(), rulesWith()];
  const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
  const watch = new Watch(ledger, rules);
  const alive = [billing, sink].map(({ id }) => ({ incarnation: id }));
  const monitor = { ledger, identity: { incarnation: story.workload.id } };
  const book = new LossBook({ watch, testbed: { monitor, alive, rules } });
  const hearFrom = (...processes) => {
    for (const batch of processes.flatMap((process) => process.batches()))
      watch.take(ledger.add(batch, batch.sentAtMs));
    watch.refresh(0);
  };
  const pass = (key) => sink.handle(billing.handle(story.emit(key), 'out'));
  pass('first');
  for (let n = 0; n < count; n++) billing.miss(story.emit(`lost-${n}`));
  hearFrom(...story.processes);
  return {
    book,
    /** The sink tells of an event before billing does. */
    overtake: () => (pass('later'), hearFrom(story.workload, sink)),
    catchUp: () => hearFrom(billing),
  };
}

describe("the live list of losses, while one process's batch overtakes another's", () => {
  it('gives a trace that agrees with the list', () => {
    const { book, overtake } = dropping(1);
    book.update(10_000, 0);
    overtake();
    expect(book.listed).to.have.length(1);
    expect(book.listed[0]).to.include({ key: 'lost-0', cause: 'drop', isSure: true });
    expect(book.traceOf('lost-0').outcome.loss).to.deep.equal({
      from: 'workload',
      to: 'billing',
      cause: 'drop',
    });
  });

  it('settles every doubt afterwards, also of more lifecycles than it lists or judges at a time', () => {
    const { book, overtake, catchUp } = dropping(2500);
    overtake();
    book.update(10_000, 0);
    expect([book.lost, book.unknown]).to.deep.equal([0, 2500]);
    catchUp();
    for (const nowMs of [11_000, 12_000]) book.update(nowMs, 0);
    expect([book.lost, book.unknown]).to.deep.equal([2500, 0]);
    expect(book.listed.map(({ key, cause }) => `${key} ${cause}`)).to.deep.equal(
      Array.from({ length: 200 }, (_, n) => `lost-${2499 - n} drop`),
    );
  });
});
