import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { blocks, pages, steadyLines } from '../support/manual.js';
import { projectWith, startShell } from '../support/project.js';

const page = 'docs/guides/orders-service.md';
const block = (name) => blocks.get(`${page} ${name}`);
const source = (name) => readFileSync(join(root, 'sut-example/orders-service', name), 'utf8');

describe('the orders service', () => {
  it('fails with each bug, passes with each cure, and names the orders that SQL shows to be wrong', async () => {
    const options = { cwd: folderWith(), env: { EVENTSIM_BROKER_URL: await freshBroker() } };
    const { code, stdout, stderr } = await startNode(
      [join(root, 'sut-example/orders-service/main.js')],
      options,
    ).done;
    expect(code, stdout + stderr).to.equal(0);
    expect(stdout.match(/^(PASS|FAIL)/gm).join(' ')).to.equal(Array(5).fill('FAIL PASS').join(' '));
    expect(stdout.match(/by EventSim: (order-.*)\. By SQL: \1\./g)).to.have.length(5);
    for (const symptom of ['dual write', 'ack before commit', 'error swallowed and acked', 'doubled effects'])
      expect(stdout).to.include(`  ${symptom}: `);
  });

  it('does what the first guide says, with a database that the scenario starts by itself', async () => {
    expect([block('yaml 1'), block('yaml 2')]).to.deep.equal([
      source('shop.yaml'),
      source('dual-write.yaml'),
    ]);
    expect(source('api-dual-write.js')).to.include(block('js 1'));
    const [, , failed, traced] = [...pages.get(page).matchAll(/^```text\n([^]*?)^```/gm)].map(
      ([, text]) => text,
    );
    const [cwd, env] = [projectWith('orders'), { EVENTSIM_BROKER_URL: await freshBroker() }];
    const run = await startShell(block('sh 2').replace('sut-example', join(root, 'sut-example')), cwd, env)
      .done;
    expect(run.code, run.stdout + run.stderr).to.equal(1);
    expect(steadyLines(run.stdout)).to.include.members(steadyLines(failed));
    expect(steadyLines((await startShell(block('sh 3'), cwd).done).stdout)).to.include.members(
      steadyLines(traced),
    );
  });
});
