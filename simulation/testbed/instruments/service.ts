import { readFileSync } from 'node:fs';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import type { TestbedFolder } from '../../../reporting/testbed-folder.js';
import type { Cleanup } from '../processes/cleanup.js';
import { endOfLog, watchFor } from '../processes/log-file.js';
import type { ProcessSpec } from '../processes/supervisor-protocol.js';
import type { Supervised, Supervisor } from '../processes/supervisor.js';
import type { Launchers } from './launchers.js';

export interface ServiceContext {
  supervisor: Supervisor;
  launchers: Launchers;
  folder: TestbedFolder;
  brokerUrl: string;
  /** The EVENTSIM_ variables that tie a process to this run. */
  env: Record<string, string>;
  logPath: (name: string) => string;
  cleanup: Cleanup;
  signal: AbortSignal;
}

export interface Service {
  service: Supervised;
  /** The path of its log. */
  log: string;
  /** The line of JSON in which it said that it is ready. It has the ports that it listens on. */
  readyLine: string;
}

const startTimeoutMs = 60_000;

/** Starts one of EventSim's own programs for a run, and resolves when its log says that it is ready. */
export async function startService(
  name: string,
  args: string[],
  env: Record<string, string>,
  context: ServiceContext,
  { graceMs = 0, output }: Partial<Pick<ProcessSpec, 'graceMs' | 'output'>> = {},
): Promise<Service> {
  const { supervisor, folder, signal } = context;
  signal.throwIfAborted();
  const log = context.logPath(`eventsim-${name.toLowerCase()}`);
  const variables = {
    ...process.env,
    ...context.env,
    ...env,
    EVENTSIM_LOG_LEVEL: 'info',
    EVENTSIM_CONFIG: '',
    EVENTSIM_METRICS_PORT: undefined,
  };
  const service = supervisor.spawn({
    command: process.execPath,
    args,
    cwd: folder.path,
    env: variables,
    log,
    output,
    // Our own programs mask the broker's password themselves.
    masks: [],
    graceMs,
  });
  context.cleanup.add(() => service.stop());
  const ready = `the ${name} is ready`;
  const isReady = watchFor(ready, log, 0);
  const inTime = await until(() => service.exit !== undefined || isReady(), {
    timeoutMs: startTimeoutMs,
    signal,
  });
  if (service.exit || !inTime) throw new InputError(`The ${name} did not start. ${endOfLog(log)}`);
  const lines = readFileSync(log, 'utf8').split('\n');
  return { service, log, readyLine: lines.find((line) => line.includes(ready)) ?? '' };
}
