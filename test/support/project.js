import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { folderWith, root } from './files.js';
import { pathWithPython } from './python.js';

/** A user's project with EventSim installed, and with a copy of one of the examples. */
export function projectWith(example, files = {}) {
  const folder = folderWith({ 'package.json': '{ "type": "module" }', ...files });
  cpSync(join(root, 'sut-example', example), folder, { recursive: true, force: false });
  // npm prunes what a scope's folder holds, so a link to the whole of @types would let it empty ours.
  for (const name of ['.bin', '@types']) mkdirSync(join(folder, 'node_modules', name), { recursive: true });
  symlinkSync(root, join(folder, 'node_modules/eventsim'));
  symlinkSync('../eventsim/dist/cli/main.js', join(folder, 'node_modules/.bin/eventsim'));
  for (const name of ['@types/node', '@types/mocha', 'amqplib', 'mocha', '.bin/mocha', '.bin/tsc'])
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
  return folder;
}

/** Starts lines of shell in a project. `stop` ends all that they started. */
export function startShell(lines, cwd, env = {}) {
  const PATH = join(cwd, 'node_modules/.bin') + delimiter + pathWithPython();
  const child = spawn('sh', ['-ec', lines], {
    cwd,
    env: { ...process.env, PATH, XDG_DATA_HOME: join(cwd, 'data'), ...env },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  const done = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = () => {
    if (!child.stdout.closed) process.kill(-Number(child.pid), 'SIGTERM');
    return done;
  };
  const timer = setTimeout(() => void stop(), 280_000);
  child.on('close', () => clearTimeout(timer));
  return { output, done, stop };
}

export const typeCheck = (file, cwd) =>
  startShell(`tsc --strict --module nodenext --target es2022 --types node ${file}`, cwd).done;
