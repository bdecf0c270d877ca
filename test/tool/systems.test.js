import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import { InputError } from '#dist/base/errors.js';
import { Flag, observation } from '#dist/schemas/observation.js';
import { checkpointOf, passTime, replay } from '#dist/tool/durable/records.js';
import { Metamodels } from '#dist/tool/model/metamodels/metamodels.js';
import { Metrics } from '#dist/tool/metrics/metrics.js';
import { Systems } from '#dist/tool/model/systems.js';
import { history } from '../support/live-ledger.js';
import { rulesWith, Story } from '../support/story.js';
import { scope } from '../support/wire.js';

const hourMs = 3_600_000;

const systemsWith = (...expressions) =>
  new Systems(
    { intervalMs: 1000, tolerance: 3, retentionMs: 1000, maxOpen: 100, history },
    { changed() {}, expired() {} },
    expressions.map((expression) => ({
      ...scope,
      rules: rulesWith({ sources: null, withinMs: Infinity }),
      constraints: [{ component: null, expression, graceMs: 0 }],
    })),
    new Metamodels(),
  );

/** Gives the model the observations of that component handling one event. */
function observe(model, component) {
  const story = new Story();
  const sink = story.start(component, 'in');
  sink.handle(story.emit(component));
  for (const batch of sink.batches()) model.observe(batch, 0);
}

describe("the Tool's systems", () => {
  it('announce only as many losses as a tick allows, and the rest later', () => {
    const systems = systemsWith();
    const model = systems.modelOf({ ...scope, run: 'lossy' }, 0);
    model.ledger.rules = rulesWith({ withinMs: 1000 });
    const story = new Story();
    const sink = story.start('sink', 'in');
    for (let n = 0; n < 50; n++) sink.miss(story.emit(`order-${n}`));
    for (const process of story.processes) process.ending = 'clean';
    for (const batch of story.processes.flatMap((process) => process.batches())) model.observe(batch, 0);
    const announcedAfter = (maxAnnounced, index) => {
      passTime(systems, { kind: 'tick', atMs: 1000 + index, maxAnnounced });
      return [...model.snapshot.elements()].filter(({ id }) => id.startsWith('@lifecycle/')).length;
    };
    expect([0, 2, undefined, undefined].map(announcedAfter)).to.deep.equal([0, 2, 42, 50]);
  });

  it("count none of the Tool's own outage towards being forgotten", () => {
    const systems = systemsWith();
    observe(systems.modelOf(scope, 0), 'sink');
    systems.tick(5000);
    passTime(systems, { kind: 'forgive', atMs: 2 * hourMs, outageMs: Infinity });
    systems.tick(2 * hourMs + 200);
    expect([...(systems.find(scope)?.traffic.components.keys() ?? [])]).to.deep.equal(['sink']);
    systems.tick(3 * hourMs + 1);
    expect(systems.all).to.deep.equal([]);
  });

  it('lose the violation of a constraint that the next Tool no longer has', async () => {
    const violated = (systems) =>
      systems
        .find(scope)
        .elementsOf('Violation')
        .map(({ expression }) => expression);
    const [first, next] = [systemsWith('instances > 0', 'instances > 1'), systemsWith('instances > 1')];
    first.check({}, 0);
    expect(violated(first)).to.deep.equal(['instances > 0', 'instances > 1']);
    await replay(next, deserialize(serialize([...checkpointOf(first, 0)])), expect.fail, () => true);
    next.check({}, 200);
    expect(violated(next)).to.deep.equal(['instances > 1']);
  });

  it('show a constraint the successes and the latency of lifecycles that are not yet closed', () => {
    for (const expression of ['lifecycles.succeeded == 0', 'latency.max < 0']) {
      const systems = systemsWith(expression);
      const model = systems.modelOf(scope, 0);
      systems.check({}, 0);
      expect(model.elementsOf('Violation')).to.deep.equal([]);
      observe(model, 'sink');
      systems.check({}, 200);
      expect(model.elementsOf('Violation').map((each) => each.expression)).to.deep.equal([expression]);
    }
  });

  it('have room for one with stated constraints, though others have filled the Tool', () => {
    const systems = systemsWith('instances > 0');
    for (let run = 0; run < 1000; run++) systems.modelOf({ ...scope, run: String(run) }, 0);
    expect(() => systems.modelOf({ ...scope, run: 'more' }, 0)).to.throw('already holds 1000 systems');
    systems.check({}, 0);
    expect(systems.find(scope).elementsOf('Violation')).to.have.length(1);
  });

  it('have no counter that falls when one run of a system is forgotten', async () => {
    const systems = systemsWith();
    const { registry } = new Metrics(
      () => systems.all,
      () => ({ isConnected: true, hasState: true, behindMs: 0 }),
      1,
    );
    const counters = async () => (await registry.metrics()).match(/^eventsim_\w+_(total|count){system=.*$/gm);
    observe(systems.modelOf({ ...scope, run: 'earlier' }, 0), 'sink');
    observe(systems.modelOf({ ...scope, run: 'later' }, hourMs), 'sink');
    systems.tick(5000);
    const before = await counters();
    systems.tick(hourMs + 1);
    expect(systems.all.map(({ scope: { run } }) => run)).to.deep.equal(['later']);
    const after = await counters();
    expect(after.filter((line) => /lifecycles_total.* 1$/.test(line))).to.have.length(1);
    expect(before).to.include.members(after);
  });

  it('go on with the handling times that have a series, once there is no room for more', async () => {
    const systems = systemsWith();
    const handle = (run, component) =>
      systems
        .modelOf({ ...scope, run }, 0)
        .traffic.take([observation({ component, kind: 'acked', flags: Flag.closed, ageUs: 2000 })], 0);
    for (let n = 0; n < 2000; n++) handle('first', `sink-${n}`);
    handle('second', 'one-too-many');
    handle('first', 'sink-0');
    const { registry } = new Metrics(
      () => systems.all,
      () => ({ isConnected: true, hasState: true, behindMs: 0 }),
      1,
    );
    const lines = (await registry.getSingleMetricAsString('eventsim_handling_seconds')).split('\n');
    const valuesOf = (component) =>
      lines.filter((line) => line.includes(`"${component}"`)).map((line) => Number(line.split(' ').at(-1)));
    expect(valuesOf('sink-0')).to.deep.equal([0, 2, 2, 2, 2, 2, 2, 2, 0.004, 2]);
    expect(valuesOf('one-too-many')).to.deep.equal([]);
  });

  it('refuse stated constraints at the start, if their system could never be held', () => {
    const stated = { system: 's'.repeat(100), systemVersion: 'v'.repeat(100), constraints: [] };
    expect(() => new Systems({}, {}, [stated], new Metamodels())).to.throw(InputError, 'are too long');
  });
});
