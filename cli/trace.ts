import { InputError } from '../base/errors.js';
import { type TracedLifecycle, traceIn } from '../ledger/trace/lifecycle-view.js';
import type { Trace } from '../ledger/trace/trace.js';
import { drawingOf } from '../simulation/render/trace-text.js';
import { traceOf } from '../simulation/analysis/measures/trace.js';
import { settingsFrom } from './settings.js';
import { complain, print, printJson } from './output.js';
import { type SystemFlags, ToolClient } from './tool-client.js';

export interface TraceFlags extends SystemFlags {
  tool?: string;
  json?: boolean;
}

async function traceFromTool(key: string, flags: TraceFlags): Promise<Trace> {
  const tool = new ToolClient(await settingsFrom({}, { toolUrl: flags.tool }));
  const path = `${await tool.lifecyclesPath(flags)}/-`;
  const lifecycle = await tool.get<TracedLifecycle>(path, { run: flags.run, key });
  if (lifecycle.countedAt === null) complain('It is still open, so this may change.\n');
  return traceIn(lifecycle);
}

/** With a key alone, the lifecycle comes from a Tool. With a folder before it, from that recording. */
export async function trace(first: string, second: string | undefined, flags: TraceFlags): Promise<void> {
  if (second !== undefined && flags.tool !== undefined)
    throw new InputError('Give either a recording or --tool, not both.');
  if (second === undefined && flags.tool === undefined && !process.env.EVENTSIM_TOOL_URL)
    throw new InputError('Give a recording and a key, or --tool with its address and a key.');
  const found = await (second === undefined ? traceFromTool(first, flags) : traceOf(first, second));
  if (flags.json) printJson(found);
  else print(drawingOf(found));
}
