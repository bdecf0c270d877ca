import { expect } from 'chai';
import { encode, wireType } from '#dist/schemas/codec.js';
import { eventually } from './cli.js';
import { randomFrom } from './model-run.js';
import { rulesWith, Story } from './story.js';
import { scope } from './wire.js';

/** Each event forks and joins, and one in `lostOneIn` is dropped before the sink. Batches come up to ten places early. */
export function joinedStory(count, batchSize = 100, prefix = 'event', lostOneIn = 7) {
  const story = new Story();
  const [fork, left, right, join, sink] = ['fork', 'left', 'right', 'join', 'sink'].map((name) =>
    story.start(name, name),
  );
  for (const process of story.processes) process.id += prefix;
  join.consumes('other');
  for (let n = 0; n < count; n++) {
    const [toLeft, toRight] = fork.handle(story.emit(`${prefix}-${n}`, 'fork'), 'left', 'right');
    join.handle(left.handle(toLeft, 'join'));
    sink[n % lostOneIn ? 'handle' : 'miss'](join.handle(right.handle(toRight, 'other'), 'sink'));
  }
  for (const process of story.processes) process.ending = 'clean';
  const { below } = randomFrom(1);
  const batches = story.processes
    .flatMap((process) => process.batches(batchSize))
    .toSorted((a, b) => (a.sentAtMs || Infinity) - (b.sentAtMs || Infinity))
    .map((batch, index) => [index + below(10), { ...batch, ...scope }])
    .toSorted(([a], [b]) => a - b)
    .map(([, batch]) => batch);
  const lost = Math.ceil(count / lostOneIn);
  return {
    batches,
    rules: { ...scope, ...rulesWith({ withinMs: 1000 }) },
    expected: { emitted: count, succeeded: count - lost, lost },
  };
}

export function sendBatches(channel, batches) {
  for (const batch of batches)
    channel.publish('eventsim.mutations', 'default.1.observations', encode('ObservationBatch', batch), {
      type: wireType('ObservationBatch'),
      persistent: true,
    });
  return channel.waitForConfirms();
}

/** The elements of lifecycles say when each was counted, which differs between Tools. Their list is compared instead. */
const ofTheSystem = encodeURIComponent(
  '!element.id.matches("^@(lifecycle|correlation|outcome|event|property|type)/")',
);

/** Once both have counted every lifecycle for good. */
export async function expectSameState(tool, calm, expected) {
  const stateOf = async (each) => {
    const lines = async () =>
      (await each.metrics())
        .split('\n')
        .filter((line) => /^eventsim_(open_life|lifecycles|observations|deliveries|missing)/.test(line));
    const counted = async () =>
      (await lines())
        .filter((line) => line.startsWith('eventsim_lifecycles_total'))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    await eventually(async () => (await counted()) >= expected.emitted, 60_000);
    const { items } = (await each.call('GET', `/systems/default/1/elements?limit=1000&filter=${ofTheSystem}`))
      .body;
    const lost = (await each.call('GET', '/systems/default/1/lifecycles?outcome=lost&limit=1000')).body.items;
    return {
      metrics: await lines(),
      lost: lost.map(({ countedAt: _, ...rest }) => rest),
      elements: items.map(({ element, version }) => ({ ...element, version })),
      ...(await each.call('GET', '/snapshot')).body.systems[0],
    };
  };
  const state = await stateOf(tool);
  expect(state.lifecycles).to.include(expected);
  expect(state.lost).to.have.length(Math.min(expected.lost ?? 0, 1000));
  if (!calm) return;
  const other = await stateOf(calm);
  expect(state.metrics).to.have.members(other.metrics);
  expect(state.elements).to.have.deep.members(other.elements);
  expect(state.lost).to.have.deep.members(other.lost);
  expect(state.lifecycles).to.deep.equal(other.lifecycles);
}
