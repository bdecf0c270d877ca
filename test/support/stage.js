import { join } from 'node:path';
import { expect } from 'chai';
import { orders, run } from './cli.js';
import { fixture, linesOf } from './files.js';

/** A component that runs fixtures/actor.js, whose head lists the habits. */
export const actor = (habits, spec = {}) => ({
  command: `node "${fixture('actor.js')}"`,
  adapter: 'node',
  env: { ACTOR: JSON.stringify(habits) },
  ...spec,
});

export const billing = (habits, spec) => actor({ from: 'in', to: ['out'], ...habits }, spec);
export const sink = (habits, spec) => actor({ from: 'out', witness: true, ...habits }, spec);

/** A hundred a second. */
export const sales = (count, rest) =>
  orders(count, {
    template: { id: 'order-${n}', n: '${n}', total: 10, account: '${n % 3}' },
    rate: '100/s',
    ...rest,
  });

/**
 * A fault can end only at a set time. With this workload, a process may stall for 1.5 s, and the fault still meets some
 * events and is over before the last 30.
 */
export const window = { at: '200ms', for: '1600ms' };
export const aroundWindow = sales(200, { rate: '50/s' });

export const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

/** workload → billing → sink, with whatever `changes` add or replace. */
export const shop = ({ components, lifecycle, adapter = 'node', ...changes } = {}) => ({
  components: { billing: billing({}, { adapter }), sink: sink({}, { adapter }), ...components },
  workload: sales(200),
  lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
  ...changes,
});

/** What the sink itself wrote down. */
export function witnessIn(folder) {
  const lines = linesOf(join(folder, 'witness.txt'));
  // A sink that is still running may be in the middle of its last line.
  if (!lines.at(-1)?.endsWith('}')) lines.pop();
  const events = lines.map((line) => JSON.parse(line));
  const seen = events.map(({ n }) => n);
  return {
    events,
    seen,
    lines: (name) => linesOf(join(folder, name)),
    missing: (count) => numbers(1, count).filter((n) => !seen.includes(n)),
    longestGapMs: Math.max(0, ...events.slice(1).map(({ atMs }, index) => atMs - events[index].atMs)),
  };
}

export async function runShop(changes, options) {
  const result = await run(shop(changes), options);
  return Object.assign(result, witnessIn(result.folder));
}

/** The last 30 events came once each, whole, and by their own route. */
export function expectNormalEnd({ events, report }) {
  const last = report.lifecycles.emitted + report.lifecycles.refused;
  const tail = events.filter(({ n }) => n > last - 30 && n <= last);
  expect(
    tail.map(({ n }) => n),
    'the last events',
  ).to.have.members(numbers(last - 29, last));
  for (const event of tail) {
    expect(event).to.include({ total: 10, route: 'out' });
    expect(event.clockMs).to.be.closeTo(event.atMs, 500);
  }
}

/** The report lost exactly what the sink never saw, and that is something. */
export function expectLossesAsWitnessed({ keys, missing, report }) {
  const ids = missing(report.lifecycles.emitted).map((n) => `order-${n}`);
  expect(keys('failed', 'neverEntered')).to.have.members(ids).and.not.have.length(0);
}
