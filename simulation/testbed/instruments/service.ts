import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import type { Address, Listener } from '../../../base/addresses.js';
import { TestbedFolder } from '../../../runtime/reporting/testbed-folder.js';
import type { Launchers } from './launchers.js';
import { endOfLog, watchFor } from '../processes/log-file.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import type { Supervised, Supervisor } from '../processes/supervisor.js';
import type { ProcessSpec } from '../processes/supervisor-protocol.js';
import type { Worker } from '../fleet/worker.js';

export interface ServiceContext {
  supervisor: Supervisor;
  launchers: Launchers;
  /** A temporary folder. */
  folder: string;
  brokerUrl: string;
  env: Record<string, string>;
  metamodels: string[];
  logPath: (name: string) => string;
  signal: AbortSignal;
  onStarted: (service: Supervised) => void;
}

const startTimeoutMs = 60_000;

/** `line` is the one with which it said that it is ready. */
export async function startService(
  name: string,
  args: string[],
  env: Record<string, string>,
  context: ServiceContext,
  { graceMs = 0, output }: Partial<Pick<ProcessSpec, 'graceMs' | 'output'>> = {},
): Promise<{ service: Supervised; log: string; line: string }> {
  const { supervisor, folder, signal } = context;
  const log = context.logPath(`eventsim-${name.toLowerCase()}`);
  const variables = {
    ...process.env,
    ...context.env,
    ...env,
    EVENTSIM_UPSTREAM_URL: context.brokerUrl,
    EVENTSIM_LOG_LEVEL: 'info',
    EVENTSIM_CONFIG: '',
    EVENTSIM_METRICS_PORT: undefined,
  };
  const service = supervisor.spawn({
    command: process.execPath,
    args,
    cwd: folder,
    env: variables,
    log,
    output,
    // Our own programs mask the broker's password themselves.
    masks: [],
    graceMs,
  });
  context.onStarted(service);
  const ready = `the ${name} is ready`;
  const isReady = watchFor(ready, log, 0);
  const inTime = await until(() => service.exit !== undefined || isReady(), {
    timeoutMs: startTimeoutMs,
    signal,
  });
  if (service.exit || !inTime) throw new InputError(`The ${name} did not start. ${endOfLog(log)}`);
  const lines = readFileSync(log, 'utf8').split('\n');
  return { service, log, line: lines.find((line) => line.includes(ready)) ?? '' };
}

async function startTool(context: ServiceContext): Promise<string> {
  const { line } = await startService(
    'Tool',
    [...context.launchers.tool, ...context.metamodels.flatMap((path) => ['--metamodel', path])],
    { EVENTSIM_PORT: process.env.EVENTSIM_PORT ?? '0' },
    context,
  );
  return (JSON.parse(line) as { url: string }).url;
}

/** `bound` has the listeners with the ports that they got. */
async function startProxy(
  listeners: Listener[],
  context: ServiceContext,
): Promise<{ service: Supervised; bound: Listener[] }> {
  const plan = join(context.folder, 'listeners.json');
  writeFileSync(plan, JSON.stringify(listeners));
  const env = { EVENTSIM_TESTBED: context.folder, EVENTSIM_FAULTS: 'on' };
  const { service, line } = await startService(
    'proxy',
    [...context.launchers.proxy, '--plan', plan],
    env,
    context,
  );
  return { service, bound: (JSON.parse(line) as { listeners: Listener[] }).listeners };
}

/** Starts a run's Tool, and its proxy if it needs one. `shared` is a port for any component. */
export async function startServices(
  workers: readonly Worker[],
  shared: Address | undefined,
  context: ServiceContext,
): Promise<[proxy: Supervised | undefined, toolUrl: string]> {
  const own = workers.flatMap(({ name, instance, spec }) =>
    spec.adapter === 'proxy' ? [{ port: 0, ...spec.listen, component: name, instance }] : [],
  );
  const listeners = shared ? [...own, shared] : own;
  // The proxy lets guest in from a container only with a password that nobody else on the network can know.
  const isGuest = ['', 'guest'].includes(new URL(context.brokerUrl).username);
  const guestPassword =
    isGuest && listeners.some(({ host }) => host !== undefined)
      ? new TestbedFolder(context.folder).makeGuestPassword()
      : undefined;
  const [proxy, toolUrl] = await Promise.all([
    listeners.length > 0 ? startProxy(listeners, context) : undefined,
    startTool(context),
  ]);
  for (const { instance, attachment } of workers) {
    const listener = proxy?.bound.find((other) => other.instance === instance);
    if (listener && attachment instanceof ProxyAttachment)
      attachment.listensAt(listener, context.brokerUrl, guestPassword);
  }
  return [proxy?.service, toolUrl];
}
