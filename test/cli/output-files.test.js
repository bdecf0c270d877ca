import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { XMLParser } from 'fast-xml-parser';
import { program } from '#dist/cli/program.js';
import { eventsim, startNode } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { runShop, sales } from '../support/stage.js';

const read = (folder, name) => readFileSync(join(folder, name), 'utf8');
const parser = new XMLParser({ ignoreAttributes: false, attributeNamePrefix: '' });
const casesIn = (xml) => [parser.parse(xml).testsuites.testsuite.testcase].flat();

describe('the files that flags name', () => {
  let cwd, report, lost, xml;
  before(async () => {
    const faults = [{ drop: { from: 'billing', to: 'sink', where: 'body.n == 7' } }];
    const run = await runShop({ workload: sales(60), faults }, { args: ['--junit', 'junit.xml'] });
    [cwd, report, lost, xml] = [run.folder, run.report, run.missing(60), read(run.folder, 'junit.xml')];
  });

  it('have the losses in the text of a JUnit failure, and a time for each case', () => {
    const cases = casesIn(xml);
    expect(lost).to.deep.equal([7]);
    expect(cases.find(({ failure }) => failure).failure['#text']).to.match(/billing → sink +1 .*order-7/);
    const times = cases.map(({ time }) => Number(time));
    expect(Math.min(...times)).to.be.above(0);
    expect(times.reduce((sum, time) => sum + time)).to.be.closeTo(report.runTimeMs / 1000, 0.01);
  });

  it("have no earlier run's result once a run could not start", async () => {
    writeFileSync(join(cwd, 'bad.yaml'), 'sistem: {}');
    for (const args of [['bad.yaml'], ['scenario.yaml', '--seed', 'seven']]) {
      writeFileSync(join(cwd, 'junit.xml'), xml);
      expect((await eventsim(['run', ...args, '--junit', 'junit.xml'], { cwd })).code).to.equal(2);
      expect(casesIn(read(cwd, 'junit.xml')).map(({ error }) => error?.message)).to.deep.equal([
        'The run did not finish.',
      ]);
    }
  });

  const commands = {
    '--junit': ['report', 'out'],
    '--pepa': ['predict', 'out'],
    '--plot': ['pepa', 'model.pepa', '--sweep', 'r=1,2'],
    '--late': ['detect', 'rules.yaml', '--input', 'in.json'],
  };
  for (const [flag, args] of Object.entries(commands)) {
    it(`are replaced by ${flag} only if it wrote them`, async () => {
      writeFileSync(join(cwd, 'model.pepa'), 'r = 1;\nP = (go, r).Q;\nQ = (back, r).P;\nP\n');
      writeFileSync(join(cwd, 'rules.yaml'), 'detection: guaranteed\nrules: { each: { where: "true" } }');
      writeFileSync(join(cwd, 'in.json'), '{"time":90000}\n{"time":1}\n');
      const scenario = read(cwd, 'scenario.yaml');
      const refused = await eventsim([...args, flag, 'scenario.yaml'], { cwd });
      expect([refused.code, read(cwd, 'scenario.yaml')]).to.deep.equal([2, scenario]);
      expect(refused.stderr).to.include(`${flag} would overwrite scenario.yaml`);
      for (const turn of ['first', 'again']) {
        const { code, stderr } = await eventsim([...args, flag, `own${flag}`], { cwd });
        expect(code, `${turn}: ${stderr}`).to.be.below(2);
        expect(read(cwd, `own${flag}`)).not.to.equal('');
      }
    });
  }
});

describe('the command line', () => {
  it('takes --json for every command', async () => {
    const lacking = program.commands.filter(({ options }) => !options.some(({ long }) => long === '--json'));
    expect(lacking.map((command) => command.name())).to.deep.equal([]);
    const cwd = folderWith();
    const printed = async (...args) => JSON.parse((await eventsim([...args, '--json'], { cwd })).stdout);
    const example = (path) => join(root, 'sut-example', path);
    expect(await printed('init', 'a.yaml')).to.deep.equal({ file: 'a.yaml' });
    const { files } = await printed('codegen', example('sensors/sensors.yaml'), '--out', 'made');
    expect(read(join(cwd, 'made'), files[0])).not.to.equal('');
    const results = await printed(
      'detect',
      example('situations/temporal.yaml'),
      '--test',
      example('situations/temporal.test.yaml'),
    );
    expect(results[0]).to.deep.include({ problems: [] });
  });

  it('sends Windows to WSL', async () => {
    const pretend = "data:text/javascript,Object.defineProperty(process, 'platform', { value: 'win32' })";
    const { code, stderr } = await startNode(['--import', pretend, 'dist/cli/main.js', 'run', 'a.yaml']).done;
    expect(code).to.equal(2);
    expect(stderr).to.match(/^EventSim does not run on Windows .* WSL/);
  });
});
