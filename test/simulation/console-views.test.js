import { expect } from 'chai';
import { traceFrom } from '#dist/ledger/trace/trace.js';
import { FaultStates } from '#dist/simulation/console/fault-states.js';
import { Series } from '#dist/simulation/render/pictures.js';
import { Story } from '../support/story.js';

describe("a chart's points", () => {
  const pointsOf = (...samples) => {
    const series = new Series(0, 1000);
    return samples.flatMap(
      ([timeMs, emitted, open, p50]) =>
        series.take({ timeMs, lifecycles: { emitted, open }, latency: { p50, p99: p50 } }) ?? [],
    );
  };

  it('have no latency while no event finishes', () => {
    const points = pointsOf([0, 0, 0, 5], [1000, 10, 0, 5], [2000, 20, 10, 30], [3000, 30, 0, 900]);
    expect(points.map(({ succeeded, p50 }) => [succeeded, p50])).to.deep.equal([
      [10, 5],
      [0, null],
      [20, 900],
    ]);
  });

  it('leave a gap where no sample came', () => {
    const points = pointsOf([0, 0, 0, 5], [1000, 10, 0, 5], [9000, 90, 0, 5], [10_000, 100, 0, 5]);
    expect(points.map(({ emitted }) => emitted)).to.deep.equal([10, null, 10]);
  });
});

describe('the mark of a death in a trace', () => {
  let story, billing, sink;
  beforeEach(() => {
    story = new Story();
    [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
    sink.handle(billing.handle(story.emit('fine'), 'out'));
  });
  function marked(key) {
    const judge = story.judgeWith();
    const { steps } = traceFrom(key, judge.judgementOf(key), judge.context);
    return steps.flatMap(({ component, type, facts }) =>
      facts.includes('its process was killed later') ? `${component} ${type}` : [],
    );
  }

  it('is on the step that the kill lost, and not at another component that was killed too', () => {
    const packer = story.start('packer', 'pack');
    sink.handle(packer.handle(billing.handle(story.emit('packed'), 'pack'), 'out'));
    const delivery = billing.take(story.emit('a'));
    const message = delivery.send('pack');
    delivery.does('acked');
    packer.take(message).does('acked');
    billing.ending = packer.ending = 'killed';
    expect([story.judge().a, marked('a')]).to.deep.equal(['failed packer>packer: kill', ['packer delivery']]);
  });

  it('is on a delivery that came again because of it, and on no event that was finished', () => {
    const message = story.emit('a');
    billing.take(message);
    billing.ending = 'killed';
    sink.handle(story.start('billing', 'in').handle(message, 'out'));
    expect([marked('a'), marked('fine')]).to.deep.equal([['billing delivery'], []]);
  });
});

describe("the console's view of a fault", () => {
  const statesOf = (scheduled = [], deaths = []) =>
    new FaultStates({ testbed: { system: { idSuffix: '', fleet: { deaths } } }, injector: { scheduled } });

  it("counts a kill's firings by deaths, and not those of a user's action with such a name", () => {
    const states = statesOf([], [{ fault: 'kill#1' }, { fault: 'kill#1.2' }, { fault: null }]);
    expect([
      states.firedBy({ id: 'kill#1', kind: 'kill', fired: 0 }),
      states.firedBy({ id: 'stopDatabase#2', kind: 'stopDatabase', fired: 1 }),
    ]).to.deep.equal([2, 1]);
  });

  function afterHits(hits, { holdsMs, everyMs, starts = 1 } = {}) {
    const windows = Array.from({ length: starts }, (_, index) => ({
      fromMs: 0,
      toMs: index < starts - 1 ? 1 : null,
    }));
    const scheduled = {
      entry: { everyMs, fault: { holdsMs } },
      records: [{ id: 'drop#1', kind: 'drop', planned: 2, windows }],
    };
    const states = statesOf([scheduled]);
    for (const fault of hits) states.take({ fault, flags: 0 });
    return states.stateOf(scheduled);
  }

  it('is used up after its count, unless it still holds a message or will start again', () => {
    const twice = ['drop#1', 'drop#1'];
    expect([
      afterHits(['drop#1']),
      afterHits(twice),
      afterHits(twice, { holdsMs: 3_600_000 }),
      afterHits(twice, { everyMs: 1000 }),
      afterHits([...twice, 'drop#1.2'], { everyMs: 1000, starts: 2 }),
    ]).to.deep.equal(['active', 'used up', 'active', 'waiting', 'active']);
  });
});
