// The other tests run in the checkout, which has every file and library. These have only what a user installs.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { fixture, folderWith, root } from '../support/files.js';
import { installPackage } from '../support/package.js';
import { startShell } from '../support/project.js';

const scenario = `
system:
  name: shop
  components:
    billing: { command: node billing.js, adapter: node }
lifecycle: { key: 'body.id.matches("^order") ? body.id : "other"', endsAt: [billing], within: 1s }
workload: { template: { id: 'order-\${n}' }, count: 5, to: { queue: orders } }
`;

const billing = `
import amqp from 'amqplib';
const channel = await (await amqp.connect(process.env.AMQP_URL)).createChannel();
await channel.assertQueue('orders');
await channel.consume('orders', (message) => channel.ack(message));
`;

describe('the packed package', () => {
  let cwd, installed, shipped;
  const read = (path) => readFileSync(join(installed, path), 'utf8');
  const scripts = () => shipped.filter((path) => /^dist\/.*\.c?js$/.test(path) && !path.includes('/assets/'));

  before(() => {
    cwd = folderWith({
      'package.json': '{ "type": "module" }',
      'program.ts': readFileSync(fixture('public/program.ts')),
      'scenario.yaml': scenario,
      'billing.js': billing,
    });
    installed = join(cwd, 'node_modules/eventsim');
    shipped = installPackage(cwd).files;
  });

  it('has every file that its code imports or starts', () => {
    const mention = /(?:from |import ?\(?)["'](\.[^"']+)["']|new URL\("([\w./-]+\.js)", new URL\("([^"]+)"/g;
    const needed = scripts().flatMap((path) =>
      [...read(path).matchAll(mention)].map(([, imported, started, starter]) =>
        imported ? join(dirname(path), imported) : join(dirname(path), dirname(starter), started),
      ),
    );
    expect(needed).to.include('dist/simulation/testbed/processes/supervisor-main.js');
    // The libraries' comments mention files of their own, which were never in dist/.
    const missing = needed.filter((path) => existsSync(join(root, path)) && !shipped.includes(path));
    expect(missing).to.deep.equal([]);
  });

  it('has the licence of every library that is bundled into it', () => {
    const bundled = scripts().flatMap(
      (path) =>
        read(path).match(/(?<=^\/\/ (?:.*\/)?node_modules\/)(?!.*node_modules)(?:@[^/]+\/)?[^/]+/gm) ?? [],
    );
    expect(bundled).to.include.members(['fastify', 'testcontainers']);
    const declared = shipped.flatMap((path) => /node_modules\/(.*)\/package\.json/.exec(path)?.[1] ?? []);
    const licensed = read('dist/chunks/LICENSES.txt').match(/(?<=^== )\S+/gm);
    expect(licensed).to.include.members([...new Set([...bundled, ...declared]), 'preact']);
  });

  it('loads its exports, and the libraries that wait for their first use', async () => {
    const libraries = shipped
      .filter((path) => path.endsWith('.cjs'))
      .map((path) => `./node_modules/eventsim/${path}`);
    expect(libraries).not.to.have.length(0);
    const imports = ['eventsim', 'eventsim/register', 'eventsim/probe', 'eventsim/model', ...libraries];
    const source = imports.map((name) => `import '${name}';`).join('');
    expect(await startNode(['--input-type=module', '-e', source], { cwd }).done).to.include({
      code: 0,
      stderr: '',
    });
  });

  it('has the types for a strict program', async () => {
    const check = '"$TSC" --strict --noEmit --module nodenext --target es2022 --types node program.ts';
    const env = { TSC: join(root, 'node_modules/.bin/tsc') };
    expect(await startShell(check, cwd, env).done).to.include({ code: 0, stdout: '' });
  });

  it("runs a scenario, in which the probe observes the program's amqplib", async () => {
    const args = ['run', 'scenario.yaml', '--json', '--broker', await freshBroker()];
    const { code, stdout, stderr } = await startNode([join(installed, 'dist/cli/main.js'), ...args], {
      cwd,
    }).done;
    expect(code, stderr + stdout).to.equal(0);
    expect(JSON.parse(stdout).lifecycles).to.include({ succeeded: 5 });
  });
});
