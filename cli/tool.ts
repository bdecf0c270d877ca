import { once } from 'node:events';
import { InputError } from '../base/errors.js';
import { quoted } from '../base/text.js';
import type { StatedSystem } from '../tool/model/stated-system.js';
import { startTool } from '../tool/tool.js';
import type { CommonOptions } from './options.js';
import { settingsFrom } from './settings.js';

export interface ToolOptions extends CommonOptions {
  scenario: string[];
  constraints: string[];
  upstream?: string;
  metamodel: string[];
  dataDir?: string;
  host?: string;
  port?: number;
  partitions?: string;
  partition?: string;
  sampleOneIn?: string;
  heartbeatInterval?: string;
  heartbeatTolerance?: string;
}

async function lifecycleIn(path: string): Promise<StatedSystem> {
  const [{ loadMonitored }, { declarationsIn, linksIn }, { queuePolicy }] = await Promise.all([
    import('../simulation/scenario/monitored.js'),
    import('../simulation/testbed/topology/declared.js'),
    import('../simulation/testbed/topology/policies.js'),
  ]);
  const { system, rules, definitions } = loadMonitored(path);
  const topology = definitions && {
    declarations: [...declarationsIn(definitions), ...linksIn(definitions)],
    policyOf: (queue: string, type: string) => queuePolicy(definitions.policies, queue, type),
  };
  return { system: system.name, systemVersion: system.version, rules, topology };
}

/** The Tool takes a system's `lifecycle` from the first entry that has one, so those of `--scenario` come first. */
async function statedIn({ scenario, constraints }: ToolOptions): Promise<StatedSystem[]> {
  const stated: StatedSystem[] = [];
  for (const path of scenario) {
    const own = await lifecycleIn(path);
    if (
      stated.some(({ system, systemVersion }) => system === own.system && systemVersion === own.systemVersion)
    )
      throw new InputError(`${path}: another --scenario is already about the system ${quoted(own.system)}.`);
    stated.push(own);
  }
  for (const path of constraints) {
    const { loadConstraints } = await import('../simulation/scenario/monitored.js');
    const { hasLifecycle, ...own } = loadConstraints(path);
    stated.push(hasLifecycle ? { ...(await lifecycleIn(path)), ...own } : own);
  }
  return stated;
}

export async function tool(options: ToolOptions, signal: AbortSignal): Promise<number> {
  const { host, port, dataDir, heartbeatInterval, heartbeatTolerance, partitions, partition } = options;
  const settings = await settingsFrom(options, {
    upstreamUrl: options.upstream,
    host,
    port,
    dataDir,
    heartbeatInterval,
    heartbeatTolerance,
    partitions,
    partition,
    sampleOneIn: options.sampleOneIn,
  });
  if (settings.brokerUrl === '') {
    throw new InputError(
      'The Tool needs the broker that the adapters report to: give --broker or EVENTSIM_BROKER_URL.',
    );
  }
  const running = await startTool(settings, await statedIn(options), options.metamodel);
  const ending = AbortSignal.any([signal, running.failure]);
  if (!ending.aborted) await once(ending, 'abort');
  await running.stop();
  running.failure.throwIfAborted();
  return 0;
}
