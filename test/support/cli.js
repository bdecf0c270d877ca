import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { until } from '#dist/base/clock.js';
import { freshBroker } from './broker.js';
import { fixture, folderWith, linesOf, root } from './files.js';
import { noteCommand } from './transcript.js';

export async function eventually(condition, timeoutMs = 30_000) {
  expect(await until(condition, { timeoutMs }), `in time: ${condition}`).to.equal(true);
}

const children = new Set();
process.on('exit', () => children.forEach((child) => child.kill()));
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => process.exit(130));

/**
 * Starts Node. `output` fills as it runs, and `done` gives it with the exit code.
 *
 * The child gets a session of its own, as a command in a terminal has. Linux shares the CPU between sessions, and each
 * component of a run is one, so children that all stayed in mocha's session would be starved by the components. A
 * Ctrl-C does not reach such a child, so it is stopped when this process exits. `through` is a command to run Node with.
 */
export function startNode(args, { env, cwd = root, timeout = 280_000, through = [] } = {}) {
  const [command, ...all] = [...through, process.execPath, ...args];
  const child = spawn(command, all, {
    cwd,
    env: { ...process.env, ...env },
    timeout,
    detached: true,
  });
  children.add(child.on('exit', () => children.delete(child)));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  noteCommand({ args, cwd, output });
  return { child, output, done: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

export const startEventsim = (args, options) => startNode([join(root, 'dist/cli/main.js'), ...args], options);

export const eventsim = (args, options) => startEventsim(args, options).done;

/** A component that runs fixtures/worker.js, whose head lists the settings. */
export const worker = (settings, spec = {}) => ({
  command: `node "${fixture('worker.js')}"`,
  adapter: 'node',
  env: { WORKER: JSON.stringify(settings) },
  ...spec,
});

export const orders = (count, rest = {}) => ({
  template: { id: 'order-${n}', n: '${n}' },
  count,
  to: { queue: 'in' },
  rate: '200/s',
  ...rest,
});

/** Writes a scenario, with `components`, `setup` and a short `within` put in their places. */
export function scenarioFolder({ components, setup, system, lifecycle, ...rest }, files = {}) {
  const scenario = {
    system: { name: 'shop', setup, components, ...system },
    lifecycle: { within: '1s', ...lifecycle },
    ...rest,
  };
  return folderWith({ 'scenario.yaml': stringify(scenario, { aliasDuplicateObjects: false }), ...files });
}

/** Runs a scenario from the command line, and gathers what a user could look at afterwards. */
export async function run(scenario, { files, broker, args = [] } = {}) {
  const folder = scenarioFolder(scenario, files);
  const flags = ['--json', '--out', 'out', '--broker', broker ?? (await freshBroker()), ...args];
  const result = await eventsim(['run', 'scenario.yaml', ...flags], { cwd: folder });
  const lifecycles = linesOf(join(folder, 'out/lifecycles.jsonl')).map((line) => JSON.parse(line));
  return {
    ...result,
    folder,
    get report() {
      expect(result.stdout, result.stderr).not.to.equal('');
      return JSON.parse(result.stdout);
    },
    witness: linesOf(join(folder, 'witness.txt')),
    keys: (...classes) => lifecycles.filter((entry) => classes.includes(entry.class)).map(({ key }) => key),
  };
}

export const hops = (rows) => rows.map(({ from, to, cause, count }) => [from, to, cause, count]);
