// The parent of every process that a run starts. When its pipe to the Simulation closes, for whatever
// reason, it runs the undo steps, stops them all and removes the temporary folders.
import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { until } from '../../runtime/clock.js';
import { messageOf } from '../../schemas/errors.js';
import {
  type Exit,
  type Notice,
  type ProcessSpec,
  type Request,
  undoTimeoutMs,
} from './supervisor-protocol.js';

interface Group {
  pid: number;
  graceMs: number;
  isStopping: boolean;
  hasExited: boolean;
}

const groups = new Map<number, Group>();
const folders = new Set<string>();
const undos = new Map<number, { spec: ProcessSpec; after: number | undefined }>();
let shuttingDown: Promise<void> | undefined;

function signal({ pid }: Group, name: NodeJS.Signals): void {
  try {
    process.kill(-pid, name);
  } catch {
    // The group is already gone.
  }
}

function notify(id: number, exit: Exit): void {
  if (process.connected) process.send?.({ id, exit } satisfies Notice, undefined, {}, () => {});
}

function start(
  id: number,
  { command, args, cwd, env, log, errorLog, graceMs, keepsGroup }: ProcessSpec,
): void {
  mkdirSync(dirname(log), { recursive: true });
  const files = [openSync(log, 'a'), openSync(errorLog ?? log, 'a')];
  const child = spawn(command, args, { cwd, env, detached: true, stdio: ['ignore', ...files] });
  files.forEach(closeSync);
  child.on('error', (error) => notify(id, { code: null, signal: null, error: error.message }));
  if (child.pid === undefined) return;
  const group = { pid: child.pid, graceMs, isStopping: false, hasExited: false };
  groups.set(id, group);
  child.on('exit', (code, name) => {
    group.hasExited = true;
    if (!keepsGroup && !group.isStopping) {
      signal(group, 'SIGKILL');
      groups.delete(id);
    }
    notify(id, { code, signal: name });
  });
}

function isEmpty({ pid }: Group): boolean {
  try {
    return !process.kill(-pid, 0);
  } catch {
    return true;
  }
}

async function stop(id: number): Promise<void> {
  const group = groups.get(id);
  if (!group) return;
  group.isStopping = true;
  if (group.graceMs > 0) {
    signal(group, 'SIGCONT');
    signal(group, 'SIGTERM');
    await until(() => isEmpty(group), { timeoutMs: group.graceMs, everyMs: 10 });
  }
  signal(group, 'SIGKILL');
  await until(() => group.hasExited, { timeoutMs: 5000, everyMs: 10 });
  groups.delete(id);
}

function handle(request: Request): void {
  switch (request.do) {
    case 'spawn':
      try {
        return start(request.id, request.spec);
      } catch (error) {
        return notify(request.id, { code: null, signal: null, error: messageOf(error) });
      }
    case 'signal': {
      const group = groups.get(request.id);
      return group && signal(group, request.name);
    }
    case 'stop':
      return void stop(request.id);
    case 'ownUndo':
      return void undos.set(request.id, request);
    case 'releaseUndo':
      return void undos.delete(request.id);
    case 'ownFolder':
      return void folders.add(request.path);
    case 'releaseFolder':
      return void folders.delete(request.path);
    case 'shutDown':
      return void (shuttingDown ??= shutDown());
  }
}

async function shutDown(): Promise<void> {
  for (const group of groups.values()) signal(group, 'SIGCONT');
  for (const [id, { spec, after }] of [...undos].reverse()) {
    if (after !== undefined) await stop(after);
    handle({ do: 'spawn', id, spec });
    await until(() => groups.get(id)?.hasExited ?? true, { timeoutMs: undoTimeoutMs });
  }
  await Promise.all([...groups.keys()].map(stop));
  for (const path of folders) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  process.exit(0);
}

process.on('message', handle);
for (const event of ['disconnect', 'SIGTERM', 'SIGINT', 'SIGHUP'])
  process.on(event, () => handle({ do: 'shutDown' }));
