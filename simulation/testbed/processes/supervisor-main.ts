// The parent of every process that a run starts. When its pipe to the Simulation closes, for whatever
// reason, it runs the undo steps, stops them all and removes the temporary folders.
import { spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { until } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { ifPermitted } from '../../recording/out/file-tree.js';
import { removeLock } from '../../recording/out/folder-lock.js';
import { seal, type Sealing } from '../../recording/out/seal.js';
import { Capture } from './capture.js';
import {
  type Notice,
  type ProcessSpec,
  type SupervisorRequest,
  undoTimeoutMs,
} from './supervisor-protocol.js';

interface Group {
  pid: number;
  graceMs: number;
  isStopping: boolean;
  hasExited: boolean;
  capture: Capture;
}

const groups = new Map<number, Group>();
const folders = new Set<string>();
const undos = new Map<number, { spec: ProcessSpec; after: number | undefined }>();
const sealings = new Map<string, Sealing>();
let shuttingDown: Promise<void> | undefined;

function signal({ pid }: Group, name: NodeJS.Signals): void {
  try {
    process.kill(-pid, name);
  } catch {
    // The group is already gone.
  }
}

function notify(notice: Notice): void {
  if (process.connected) process.send?.(notice, undefined, {}, () => {});
}

/** Node's message can go on to quote the command, which may hold a password. */
const notifyFailure = (id: number, error: unknown): void =>
  notify({ id, exit: { code: null, signal: null, error: messageOf(error).replace(/ Received .*/s, '') } });

function start(id: number, spec: ProcessSpec): void {
  const { command, args, cwd, env, graceMs, keepsGroup } = spec;
  const capture = new Capture(spec, () => notify({ id, hasPrinted: true }));
  const child = capture.around((files) =>
    spawn(command, args, { cwd, env, detached: true, stdio: ['ignore', ...files] }),
  );
  child.on('error', (error) => notifyFailure(id, error));
  if (child.pid === undefined) return;
  const group = { pid: child.pid, graceMs, isStopping: false, hasExited: false, capture };
  groups.set(id, group);
  child.on('exit', (code, name) => {
    group.hasExited = true;
    if (!keepsGroup && !group.isStopping) {
      signal(group, 'SIGKILL');
      groups.delete(id);
    }
    capture.catchUp();
    notify({ id, exit: { code, signal: name } });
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
  group.capture.catchUp();
  groups.delete(id);
}

function handle(request: SupervisorRequest): void {
  switch (request.do) {
    case 'spawn':
      try {
        return start(request.id, request.spec);
      } catch (error) {
        return notifyFailure(request.id, error);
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
    case 'ownSealing':
      return void sealings.set(request.sealing.folder, request.sealing);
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
  await Capture.endAll();
  for (const sealing of sealings.values()) {
    ifPermitted(() => seal(sealing));
    ifPermitted(() => removeLock(sealing.folder, sealing.id));
  }
  for (const path of folders) rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  process.exit(0);
}

process.on('message', handle);
for (const event of ['disconnect', 'SIGTERM', 'SIGINT', 'SIGHUP'])
  process.on(event, () => handle({ do: 'shutDown' }));
