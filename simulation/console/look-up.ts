import { quoted } from '../../base/text.js';
import { type TracedLifecycle, traceIn } from '../../ledger/trace/lifecycle-view.js';
import { HttpError } from '../../runtime/http-server.js';
import { traceViewOf } from '../render/pictures.js';
import type { TraceView } from '../render/views.js';
import type { Live } from './live.js';
import { askTool } from './tool-requests.js';

type ToolSettings = { toolUrl: string; token: string };

async function traceFromTool(live: Live, key: string, { toolUrl, token }: ToolSettings): Promise<TraceView> {
  const { name, version } = live.activeRun.testbed.scenario.system;
  const url = `systems/${encodeURIComponent(name)}/${encodeURIComponent(version)}/lifecycles/-?key=${encodeURIComponent(key)}`;
  const response = await askTool(toolUrl, token, { method: 'GET', url });
  const answer = (await response.json()) as TracedLifecycle & { error?: Error };
  if (answer.error) throw new HttpError(response.status < 500 ? 404 : 503, answer.error.message);
  const trace = traceViewOf(traceIn(answer));
  return answer.countedAt === null && answer.outcome !== 'succeeded'
    ? { ...trace, inWords: 'still under way' }
    : trace;
}

/** Traces any key of a running system. Rejects with a 404 that says how sure it is that there is no such event. */
export async function lookUp(live: Live, key: string, settings: ToolSettings): Promise<TraceView> {
  const { book, ownLosses, activeRun } = live;
  const { watch, mode } = activeRun;
  const listed = book.traceOf(key);
  if (listed) return listed;
  const isCountedByTool = book !== ownLosses;
  if (isCountedByTool && settings.toolUrl) return traceFromTool(live, key, settings);
  const seen = isCountedByTool ? ownLosses.traceOf(key) : undefined;
  if (seen) {
    const inWords =
      "The system's Tool does not list it as lost or unknown. These are the steps that the console saw.";
    return { ...seen, neverHappened: [], inWords };
  }
  if (watch.closingTracker?.wasForgotten(key))
    throw new HttpError(404, `The event ${quoted(key)} has been counted, and is no longer in memory.`);
  if (mode === 'run')
    throw new HttpError(404, `No such event: this run has not seen the key ${quoted(key)}.`);
  const advice = isCountedByTool ? " To ask the system's Tool, start the console with --tool." : '';
  throw new HttpError(
    404,
    `No such event in memory: ${quoted(key)} has not been seen in the last ${Math.round(watch.memoryMs / 1000)} s that the console watched, and is not listed as lost.${advice}`,
  );
}
