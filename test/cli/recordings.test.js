import { cpSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawnSync } from 'node:child_process';
import { expect } from 'chai';
import { eventsim, orders, run as runOnce, worker } from '../support/cli.js';
import { fixture, linesOf } from '../support/files.js';
import { findingsOf } from '../support/findings.js';
import { pathWithPython } from '../support/python.js';
import { actor, billing, runShop, sales, sink } from '../support/stage.js';

/** As Python's own parser reads it. */
function junitCases(path) {
  const source = `import json, sys, xml.etree.ElementTree as E
print(json.dumps([[c.get('name'), *[x.tag for x in c]] for c in E.parse(sys.argv[1]).iter('testcase')]))`;
  const { stdout, stderr } = spawnSync('python3', ['-c', source, path], {
    encoding: 'utf8',
    env: { PATH: pathWithPython() },
  });
  expect(stderr).to.equal('');
  return JSON.parse(stdout);
}

describe('a recording of a join that lost a branch', () => {
  let broken, healthy, again;
  before(async () => {
    const changes = {
      components: {
        billing: billing({ to: ['l', 'b'] }),
        left: actor({ from: 'l', to: ['a'] }),
        join: actor({ from: ['a', 'b'], to: ['out'], joins: true }),
      },
      workload: sales(50),
      constraints: { sink: 'instances == 1' },
    };
    const faults = [{ drop: { from: 'billing', to: 'left', where: 'body.n == 7' } }];
    broken = await runShop({ ...changes, faults }, { args: ['--junit', 'reports/junit.xml'] });
    healthy = await runShop(changes);
    again = (...args) => eventsim(args, { cwd: broken.folder });
  });

  it('has a JUnit case for each expectation and constraint', () => {
    expect(junitCases(join(broken.folder, 'reports/junit.xml'))).to.deep.equal([
      ['lifecycles.lost == 0', 'failure'],
      ['sink: instances == 1'],
      ['the run has the evidence for a verdict'],
    ]);
  });

  it('is judged again by new expectations, and keeps its own report', async () => {
    const kept = readFileSync(join(broken.folder, 'out/report.json'), 'utf8');
    const codes = [];
    for (const args of [[], ['--expect', 'lifecycles.lost <= 1'], ['--expect', 'lifecycles.lots == 0']])
      codes.push((await again('report', 'out', ...args)).code);
    expect(codes).to.deep.equal([1, 0, 2]);
    expect(readFileSync(join(broken.folder, 'out/report.json'), 'utf8')).to.equal(kept);
  });

  it('is no pass when it is cut short, and no failure that it would not have been', async () => {
    for (const [file, share] of [
      ['observations.avro', 0.999],
      ['observations.avro', 0.6],
      ['samples.jsonl', 0.5],
    ]) {
      cpSync(join(healthy.folder, 'out'), join(broken.folder, 'cut'), { recursive: true });
      const path = join(broken.folder, 'cut', file);
      truncateSync(path, Math.floor(statSync(path).size * share));
      const { code, stdout, stderr } = await again(
        'report',
        'cut',
        '--json',
        '--expect',
        'lifecycles.succeeded == 50',
        '--expect',
        'lifecycles.lost == 0',
      );
      expect(code, stderr).to.equal(3);
      expect(JSON.parse(stdout).reasons[0]).to.equal(`The recording's ${file} is cut short.`);
    }
    cpSync(join(broken.folder, 'out'), join(broken.folder, 'cut'), { recursive: true });
    truncateSync(join(broken.folder, 'cut/samples.jsonl'), 10);
    expect((await again('report', 'cut')).code).to.equal(1);
  });

  it('lists its lifecycles with the fields of release 1', () => {
    const fieldsIn = (folder) =>
      linesOf(join(folder, 'lifecycles.jsonl')).flatMap((line) => Object.keys(JSON.parse(line)));
    expect(fieldsIn(join(broken.folder, 'out'))).to.include.members(fieldsIn(fixture('release-1/recording')));
  });

  it('is compared with another', async () => {
    const { rows } = JSON.parse(
      (await again('report', 'out', '--json', '--compare', join(healthy.folder, 'out'))).stdout,
    );
    expect(rows).to.deep.include.members([
      { what: 'verdict', before: 'pass', after: 'fail' },
      { what: 'lost on billing → left: drop', before: null, after: 1 },
    ]);
  });

  it('traces an event back to its source, and on to what never happened', async () => {
    const { stdout } = await again('trace', 'out', 'order-7');
    expect(stdout).to.match(/^order-7 {2}failed, on billing → left: drop\n\n {2}workload sent to queue in/);
    expect(stdout).to.include('withheld by drop');
    expect(stdout).to.include('Never happened\n  left → join\n  join → sink\n  sink handles it');
    const { code, stderr } = await again('trace', 'out', 'order-777');
    expect([code, stderr]).to.satisfy(() => code === 2 && stderr.includes('no lifecycle "order-777"'));
  });

  it('has the longer branch for its critical path', () => {
    expect(healthy.report.criticalPath.steps.map(({ component }) => component)).to.deep.equal([
      'billing',
      'left',
      'join',
      'sink',
    ]);
    expect(findingsOf(healthy.report)).to.deep.equal([]);
  });

  it('gives the same findings with its log of faults taken out', async () => {
    cpSync(join(broken.folder, 'out'), join(broken.folder, 'bare'), { recursive: true });
    const path = join(broken.folder, 'bare/run.json');
    writeFileSync(
      path,
      JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), faults: [], upsets: [] }),
    );
    const { findings } = JSON.parse((await again('report', 'bare', '--json')).stdout);
    expect(findings).to.deep.equal(broken.report.findings);
    expect(findings.map(({ symptom }) => symptom)).to.deep.equal(['vanished messages', 'stuck join']);
  });
});

describe('names and keys with markup, quotes, line ends and escapes', () => {
  it('stay plain text in every output', async () => {
    const name = `<b x="1">'&\n\u001b[31m\u009b]]>`;
    const run = await runShop(
      {
        name,
        components: { billing: undefined, [name]: billing({}, { adapter: 'proxy' }), sink: sink() },
        workload: sales(5, { template: { id: `${name}\${n}`, n: '${n}' } }),
        faults: [{ drop: { from: name, to: 'sink', where: 'body.n == 2' } }],
        constraints: { [name]: 'sent == 0' },
      },
      { args: ['--junit', 'junit.xml'] },
    );
    expect(run.report.losses).to.deep.equal([
      { from: name, to: 'sink', cause: 'drop', count: 1, examples: [`${name}2`] },
    ]);
    const outputs = [run];
    for (const args of [
      ['report', 'out'],
      ['report', 'out', '--compare', 'out'],
      ['trace', 'out', `${name}2`],
      ['trace', 'out', `${name}x`],
    ])
      outputs.push(await eventsim(args, { cwd: run.folder }));
    const texts = [
      ...outputs.map(({ stdout, stderr }) => stdout + stderr),
      run.lines('junit.xml').join('\n'),
    ];
    for (const text of texts) expect(text.replaceAll('\n', '')).not.to.match(/\p{Cc}/u);
    for (const text of texts) expect(text).not.to.match(/&(amp;)?\n/);
    expect(texts[3]).to.include(String.raw`<b x="1">'&\u000a\u001b[31m`);
    expect(junitCases(join(run.folder, 'junit.xml'))[1]).to.deep.equal([
      String.raw`<b x="1">'&\u000a\u001b[31m\u009b]]>: sent == 0`,
      'failure',
    ]);
  });
});

describe('a full disk', () => {
  for (const name of ['samples.jsonl', 'report.json']) {
    it(`under ${name} gives an error, and no verdict`, async () => {
      const { code, stdout, stderr } = await runOnce({
        components: { sink: worker({ from: 'in' }) },
        setup: `ln -s /dev/full "$EVENTSIM_SCRATCH/../${name}"`,
        workload: orders(3),
        lifecycle: { endsAt: ['sink'] },
      });
      expect([code, stdout]).to.deep.equal([2, '']);
      expect(stderr).to.match(new RegExp(`Cannot write .*${name}: ENOSPC`));
    });
  }
});
