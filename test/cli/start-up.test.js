import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { startNode } from '../support/cli.js';
import { folderWith } from '../support/files.js';

/**
 * Runs Node, and names the libraries whose code it loaded. V8's coverage lists every file that ran, and in a bundle a
 * comment gives the path of each part. A library's own dependencies are listed too.
 */
async function librariesLoadedBy(args) {
  const folder = folderWith();
  const { stderr } = await startNode(args, { env: { NODE_V8_COVERAGE: folder } }).done;
  expect(stderr).not.to.match(/Error|EventSim itself failed/);
  const paths = readdirSync(folder)
    .flatMap((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).result)
    .filter(({ url }) => url.startsWith('file:') && /\.c?js$/.test(url))
    .flatMap(({ url }) => [
      url,
      ...(readFileSync(new URL(url), 'utf8').match(/^\/\/ node_modules\/.*/gm) ?? []),
    ]);
  return [...new Set(paths.flatMap((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []))];
}

const command = (...args) => ['dist/cli/main.js', ...args];
const program = (source) => ['--input-type=module', '-e', source];

const small = ['fastest-levenshtein', 'parse-duration'];
const ofEveryAdapter = [
  ...small,
  'amqplib',
  'avsc',
  'convict',
  'lodash.clonedeep',
  'yargs-parser',
  'lossless-json',
  'lru-cache',
];
const forServing = ['fastify', 'prom-client'];
const onDemand = ['@bufbuild/cel', 're2js', 'protobufjs', 'testcontainers', 'dockerode'];

describe('what is loaded at the start', () => {
  for (const args of [['--help'], ['--version'], ['run', '--help']])
    it(`by eventsim ${args.join(' ')} is only what reads the command line`, async () => {
      const loaded = await librariesLoadedBy(command(...args));
      expect(loaded.filter((name) => !small.includes(name))).to.deep.equal(['commander']);
    });

  for (const name of ['eventsim/probe', 'eventsim/register', 'eventsim/model'])
    it(`by ${name} is only what reports to a broker`, async () => {
      const loaded = await librariesLoadedBy(program(`import '${name}';`));
      expect(loaded).to.include('avsc');
      expect(loaded.filter((each) => !ofEveryAdapter.includes(each))).to.deep.equal([]);
    });

  // Each of these loads its code, and then stops at its input.
  it('by the proxy has no server, and nothing that reads scenarios', async () => {
    const loaded = await librariesLoadedBy(command('proxy'));
    expect(loaded).to.include('amqplib');
    expect(loaded.filter((name) => [...forServing, ...onDemand, 'yaml', 'zod'].includes(name))).to.deep.equal(
      [],
    );
  });

  it('by a run has no server, and nothing that only some scenarios need', async () => {
    const loaded = await librariesLoadedBy(command('run', 'missing.yaml'));
    expect(loaded).to.include('yaml');
    expect(loaded.filter((name) => [...forServing, ...onDemand].includes(name))).to.deep.equal([]);
  });
});
