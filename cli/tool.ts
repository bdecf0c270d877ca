import { once } from 'node:events';
import { InputError } from '../runtime/errors.js';
import { startTool } from '../tool/tool.js';
import { type CommonOptions, settingsFrom } from './options.js';

export interface ToolOptions extends CommonOptions {
  host?: string;
  port?: number;
  heartbeatInterval?: string;
  heartbeatTolerance?: string;
}

export async function tool(options: ToolOptions, signal: AbortSignal): Promise<number> {
  const { host, port, heartbeatInterval, heartbeatTolerance } = options;
  const settings = settingsFrom(options, { host, port, heartbeatInterval, heartbeatTolerance });
  if (settings.brokerUrl === '') {
    throw new InputError(
      'The Tool needs the broker that the adapters report to: give --broker or EVENTSIM_BROKER_URL.',
    );
  }
  const running = await startTool(settings);
  if (!signal.aborted) await once(signal, 'abort');
  await running.stop();
  return 0;
}
