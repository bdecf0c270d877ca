import { once } from 'node:events';
import { InputError } from '../base/errors.js';
import type { StatedConstraints } from '../tool/model/systems.js';
import { startTool } from '../tool/tool.js';
import { type CommonOptions, settingsFrom } from './options.js';

export interface ToolOptions extends CommonOptions {
  constraints: string[];
  metamodel: string[];
  dataDir?: string;
  host?: string;
  port?: number;
  partitions?: string;
  partition?: string;
  heartbeatInterval?: string;
  heartbeatTolerance?: string;
}

async function constraintsIn(paths: readonly string[]): Promise<StatedConstraints[]> {
  if (paths.length === 0) return [];
  const { loadConstraints } = await import('../simulation/scenario/parse.js');
  return paths.map((path) => loadConstraints(path));
}

export async function tool(options: ToolOptions, signal: AbortSignal): Promise<number> {
  const { host, port, dataDir, heartbeatInterval, heartbeatTolerance, partitions, partition } = options;
  const settings = settingsFrom(options, {
    host,
    port,
    dataDir,
    heartbeatInterval,
    heartbeatTolerance,
    partitions,
    partition,
  });
  if (settings.brokerUrl === '') {
    throw new InputError(
      'The Tool needs the broker that the adapters report to: give --broker or EVENTSIM_BROKER_URL.',
    );
  }
  const running = await startTool(settings, await constraintsIn(options.constraints), options.metamodel);
  const ending = AbortSignal.any([signal, running.failure]);
  if (!ending.aborted) await once(ending, 'abort');
  await running.stop();
  running.failure.throwIfAborted();
  return 0;
}
