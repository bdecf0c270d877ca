import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { ordersProject } from '../support/discover.js';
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

  it('is learnt by discover as its guide says, with the stores that the written scenario has', async () => {
    const guide = 'docs/guides/discover.md';
    const cwd = ordersProject();
    const { code, stdout, stderr } = await startShell(blocks.get(`${guide} sh 1`), cwd, {
      EVENTSIM_BROKER_URL: await freshBroker(),
    }).done;
    expect(code, stdout + stderr).to.equal(0);
    expect(steadyLines(stdout)).to.include.members(
      steadyLines(/^```text\n([^]*?)^```/m.exec(pages.get(guide))[1]),
    );
    const [learnt, written] = [readFileSync(join(cwd, 'orders.yaml'), 'utf8'), source('shop.yaml')].map(
      (text) => parse(text.replaceAll('dependency: database', 'dependency: db')).lifecycle,
    );
    expect([learnt.key, learnt.accepted]).to.deep.equal([written.key, written.accepted]);
    expect(learnt.endsAt).to.have.deep.members(written.endsAt);
  });

  it('does what its guide says, with a database that the scenario starts by itself', async () => {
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
