import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { eventsim, hops } from '../support/cli.js';
import { folderWith, linesOf, root } from '../support/files.js';
import { findingsOf } from '../support/findings.js';
import { pathWithPython } from '../support/python.js';

describe('the Python example, behind the proxy', () => {
  async function run(name, change = () => {}) {
    const cwd = folderWith();
    cpSync(join(root, 'sut-example/orders'), cwd, { recursive: true });
    const scenario = parse(readFileSync(join(cwd, name), 'utf8'));
    change(scenario);
    writeFileSync(join(cwd, name), stringify(scenario));
    const args = ['run', name, '--json', '--out', 'out', '--broker', await freshBroker()];
    const { code, stdout, stderr } = await eventsim(args, { cwd, env: { PATH: pathWithPython() } });
    expect(code, stderr).to.be.oneOf([0, 1, 3]);
    const shipped = new Set(linesOf(join(cwd, 'out/scratch/shipped.txt')));
    const outcomes = linesOf(join(cwd, 'out/lifecycles.jsonl')).map((line) => JSON.parse(line));
    expect(outcomes).to.have.length(300);
    for (const outcome of outcomes)
      expect(outcome.class, outcome.key).to.equal(shipped.has(outcome.key) ? 'succeeded' : 'failed');
    return JSON.parse(stdout);
  }

  /** The shipped file is then a witness that the ledger has not seen. */
  const unaided = (faults) => (scenario) => {
    delete scenario.lifecycle.effects;
    scenario.faults = faults;
  };

  it('shows its bug', async () => {
    const report = await run('crash.yaml');
    expect(hops(report.losses)).to.deep.equal([['billing', 'billing', 'kill', 1]]);
    expect(report.faults.map(({ fired }) => fired)).to.deep.equal([1, 1]);
  });

  it('has nothing to diagnose with no fault', async () => {
    const report = await run('crash.yaml', unaided([]));
    expect([report.verdict, findingsOf(report)]).to.deep.equal(['pass', []]);
  });

  it('loses nothing once it is fixed', async () => {
    expect((await run('crash-fixed.yaml')).verdict).to.equal('pass');
  });

  it('loses under kills just what the witness lacks, and says that it rests on acks', async () => {
    const kills = ['billing', 'shipping', 'billing'].map((component, index) => ({
      kill: { component },
      at: `${500 + 800 * index}ms`,
    }));
    const report = await run('crash.yaml', (scenario) => {
      unaided([{ kill: { component: 'billing', after: 'ack' } }, ...kills])(scenario);
      scenario.system.components.shipping.acks = 'late';
    });
    expect(report.lifecycles.lost).to.be.at.least(1);
    expect(report.losses.map(({ from, cause }) => [from, cause])).to.deep.equal([['billing', 'kill']]);
    expect(report.restsOn).to.equal('acks');
  });

  it('gives exact counts under drops, and a publisher that waits for each confirm goes on', async () => {
    const onDelivery = await run(
      'crash-fixed.yaml',
      unaided([{ drop: { from: 'billing', to: 'shipping', count: 25 } }]),
    );
    const onPublish = await run('crash-fixed.yaml', unaided([{ drop: { from: 'billing', count: 40 } }]));
    expect(hops([...onDelivery.losses, ...onPublish.losses])).to.deep.equal([
      ['billing', 'shipping', 'drop', 25],
      ['billing', 'shipping', 'drop', 40],
    ]);
  });
});
