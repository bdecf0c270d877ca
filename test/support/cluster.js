import { join } from 'node:path';
import { expect } from 'chai';
import { launchers } from '#dist/cli/launchers.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { loadScenario } from '#dist/simulation/actions/load-scenario.js';
import { silentProgress } from '#dist/simulation/render/progress.js';
import { summaryOf } from '#dist/simulation/render/summary.js';
import { Session } from '#dist/simulation/run/session.js';
import { orders, scenarioFolder } from './cli.js';
import { fixture, linesOf } from './files.js';

/** A component that runs fixtures/failover-worker.js, whose head lists the settings. */
const failoverWorker = (settings, spec = {}) => ({
  command: `node "${fixture('failover-worker.js')}"`,
  env: { WORKER: JSON.stringify(settings) },
  ...spec,
});

export const busy = 'components.sink.received >= 20';

/** workload → billing → sink on three nodes. `billing` and `sink` are added to those workers' settings, and `queues` to both. */
export const clusterShop = ({ billing, sink, queues, spec, broker, lifecycle, ...changes } = {}) => ({
  system: { broker: { nodes: 3, ...broker } },
  components: {
    billing: failoverWorker({ from: 'in', to: 'out', queues, ...billing }, spec),
    sink: failoverWorker({ from: 'out', stores: true, queues, ...sink }, spec),
  },
  workload: orders(300, { rate: '100/s' }),
  lifecycle: {
    key: 'body.id',
    endsAt: ['sink'],
    within: '2s',
    effects: 'cat "$EVENTSIM_SCRATCH/stored.txt"',
    ...lifecycle,
  },
  ...changes,
});

/** What the workers themselves wrote down in a run's folder, beside the keys that the run reported as lost. */
export function witnessOf(out, count) {
  const arrivals = linesOf(join(out, 'scratch/arrivals.txt')).map((line) => line.split(' '));
  const seen = new Set(arrivals.map(([id]) => id));
  const lifecycles = linesOf(join(out, 'lifecycles.jsonl')).map((line) => JSON.parse(line));
  return {
    missing: Array.from({ length: count }, (_, index) => `order-${index + 1}`).filter((id) => !seen.has(id)),
    lost: lifecycles.filter((each) => ['failed', 'neverEntered'].includes(each.class)).map(({ key }) => key),
    troubles: linesOf(join(out, 'scratch/troubles.txt')),
    longestGapMs: Math.max(0, ...arrivals.slice(1).map(([, atMs], index) => atMs - arrivals[index][1])),
  };
}

/** Gives a function that runs scenarios one after another, so that those of a suite share their cluster. */
export function useSession() {
  let session;
  after(() => session?.close());
  return async (shop, files) => {
    const { signal } = new AbortController();
    session ??= new Session({
      settings: loadSettings(),
      launchers,
      progress: silentProgress,
      signal,
    });
    const folder = scenarioFolder(shop, files);
    const out = join(folder, 'out');
    const report = await session.run(await loadScenario(join(folder, 'scenario.yaml')), out);
    return { report, out, ...witnessOf(out, shop.workload.count) };
  };
}

export function expectPassAsWitnessed({ report, missing }) {
  expect([report.verdict, missing], summaryOf(report)).to.deep.equal(['pass', []]);
}

/** The run failed, for this one cause, and lost exactly what the sink never saw. */
export function expectLossAsWitnessed({ report, missing, lost }, cause) {
  const causes = [...new Set(report.losses.map((loss) => loss.cause))];
  expect([report.verdict, causes], summaryOf(report)).to.deep.equal(['fail', [cause]]);
  expect(lost).to.have.members(missing);
}
