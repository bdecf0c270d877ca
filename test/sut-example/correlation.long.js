import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { runScenario } from 'eventsim';
import { freshBroker } from '../support/broker.js';
import { eventsim, hops } from '../support/cli.js';
import { folderWith, linesOf, root } from '../support/files.js';
import { findingsOf } from '../support/findings.js';

const example = join(root, 'sut-example/correlation');
const jsonLines = (path) => linesOf(path).map((line) => JSON.parse(line));
const prices = jsonLines(join(example, 'generated-prices.jsonl'));

/** The textbook's two passes, which share nothing with the example. */
function pearson(pairs) {
  const sum = (term) => pairs.reduce((total, pair) => total + term(pair), 0);
  const [meanX, meanY] = [sum(({ x }) => x) / pairs.length, sum(({ y }) => y) / pairs.length];
  const deviations = Math.sqrt(sum(({ x }) => (x - meanX) ** 2) * sum(({ y }) => (y - meanY) ** 2));
  return sum(({ x, y }) => (x - meanX) * (y - meanY)) / deviations;
}

/** Returns the numbers of the results that Output wrote. */
function expectRightResults({ recording }) {
  const results = jsonLines(join(recording, 'scratch/results.jsonl'));
  for (const { n, r } of results) {
    if (n === 1) expect(r).to.equal(null);
    else expect(r, `result ${n}`).to.be.closeTo(pearson(prices.slice(0, n)), 1e-9);
  }
  return new Set(results.map(({ n }) => n));
}

describe('the correlation example', () => {
  // The slow test of `eventsim experiments` drops 10, 50 and 100 in the fragile mode.
  it('fails exactly 50 of 1,000 for as many drops from YStdDev to DevProd, even when hardened', async () => {
    const count = 50;
    const scenario = parse(readFileSync(join(example, 'intercept.yaml'), 'utf8'));
    const store = join(example, 'generated-prices.jsonl');
    Object.assign(scenario.system.env, {
      MODE: 'hardened',
      STORE: store,
      WORKER: join(root, 'dist/sut-example/correlation/main.js'),
    });
    Object.assign(scenario.workload, { file: store, rate: '200/s' });
    scenario.faults[0].drop.count = count;
    const folder = folderWith({ 'a.yaml': stringify(scenario) });
    const report = await runScenario(join(folder, 'a.yaml'), {
      broker: await freshBroker(),
      out: join(folder, 'out'),
    });

    expect(report.lifecycles).to.include({
      emitted: 1000,
      succeeded: 1000 - count,
      failed: count,
      unknown: 0,
    });
    expect(hops(report.losses)).to.deep.equal([['YStdDev', 'DevProd', 'drop', count]]);
    const written = expectRightResults(report);
    const failed = jsonLines(join(folder, 'out/lifecycles.jsonl')).filter(
      (entry) => entry.class === 'failed',
    );
    expect(failed.map(({ key }) => Number(key))).to.have.members(
      prices.map(({ n }) => n).filter((n) => !written.has(n)),
    );
  });
});

describe('the correlation example with no fault', () => {
  it('has nothing to diagnose, and shows how long DBRec works on an event', async () => {
    const scenario = parse(readFileSync(join(example, 'experiments/no-fault.yaml'), 'utf8'));
    Object.assign(scenario.system.env, {
      STORE: join(example, 'generated-prices.jsonl'),
      WORKER: join(root, 'dist/sut-example/correlation/shared.js'),
    });
    // Slowly, or a busy machine would give it a backlog to diagnose.
    Object.assign(scenario.workload, { file: 'prices.jsonl', rate: '20/s' });
    const folder = folderWith({
      'a.yaml': stringify(scenario),
      'prices.jsonl': prices
        .slice(0, 200)
        .map((price) => JSON.stringify(price))
        .join('\n'),
    });
    const report = await runScenario(join(folder, 'a.yaml'), {
      broker: await freshBroker(),
      out: folderWith(),
    });
    expect([report.verdict, findingsOf(report)]).to.deep.equal(['pass', []]);
    // It sleeps for 30 ms, and a timer may fire a little early.
    expect(report.components.DBRec.latency.p50).to.be.above(28);
  });
});

describe('eventsim demo', () => {
  it('fails the fragile run and passes the hardened one, with every result right in both', async () => {
    const args = ['demo', '--json', '--broker', await freshBroker()];
    const { code, stdout, stderr } = await eventsim(args, { cwd: folderWith() });
    expect(code, stderr + stdout).to.equal(0);
    const { runs, correlation } = JSON.parse(stdout);
    expect(runs.map(({ verdict }) => verdict)).to.deep.equal(['fail', 'pass']);
    expect(new Set(runs[0].losses.map(({ cause }) => cause))).to.deep.equal(new Set(['kill']));
    for (const report of runs) expect(expectRightResults(report).size).to.equal(report.lifecycles.succeeded);
    expect(correlation).to.be.closeTo(pearson(prices.slice(0, 500)), 1e-9);
  });
});
