// Follows docs/guides/your-pipeline.md as a reader does, and compares what is printed with what the page quotes.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { blocks, pages, steadyLines } from '../support/manual.js';
import { projectWith, startShell } from '../support/project.js';

const page = 'docs/guides/your-pipeline.md';
const block = (name) => blocks.get(`${page} ${name}`);
const [, healthy, failed, traced, fixed, inconclusive, stored] = [
  ...pages.get(page).matchAll(/^```text\n([^]*?)^```/gm),
].map(([, text]) => text);

describe('the guide to installing', () => {
  const scenario = parse(block('yaml 1'));
  const faults = parse(block('yaml 2')).faults;
  const bothFaults = parse(block('yaml 3')).faults;
  const withFix = parse(block('yaml 1').replace('billing.py', 'billing_fixed.py'));
  const [run, runAndRecord, trace] = [3, 4, 5].map((n) => block(`sh ${n}`));
  let cwd, env;

  // projectWith stands in for the first block of shell, which installs the package.
  beforeEach(async () => {
    [cwd, env] = [projectWith('orders'), { EVENTSIM_BROKER_URL: await freshBroker() }];
    rmSync(join(cwd, 'billing.py'));
    await expectOutput(block('sh 2'), 0, '');
  });

  const save = (keys) => writeFileSync(join(cwd, 'orders.yaml'), stringify(keys));
  async function expectOutput(lines, code, quoted) {
    const result = await startShell(lines, cwd, env).done;
    expect(result.code, result.stdout + result.stderr).to.equal(code);
    expect(steadyLines(result.stdout)).to.include.members(steadyLines(quoted));
  }

  it('passes with no fault', async () => {
    save(scenario);
    await expectOutput(run, 0, healthy);
  });

  it('loses the order that it names, and traces it', async () => {
    save({ ...scenario, faults });
    await expectOutput(runAndRecord, 1, failed);
    await expectOutput(trace, 0, traced);
  });

  it('passes with the fix, and quotes both handlers as they are', async () => {
    expect(readFileSync(join(cwd, 'billing.py'), 'utf8')).to.include(block('python 1'));
    expect(readFileSync(join(cwd, 'billing_fixed.py'), 'utf8')).to.include(block('python 2'));
    save({ ...withFix, faults });
    await expectOutput(run, 0, fixed);
  });

  it('is inconclusive when the end is killed', async () => {
    save({ ...withFix, faults: bothFaults });
    await expectOutput(run, 3, inconclusive);
  });

  it('passes once the store is checked', async () => {
    const { system, lifecycle } = parse(block('yaml 4'));
    save({
      ...withFix,
      system: { ...withFix.system, ...system },
      lifecycle: { ...withFix.lifecycle, ...lifecycle },
      faults: bothFaults,
    });
    await expectOutput(run, 0, stored);
  });
});
