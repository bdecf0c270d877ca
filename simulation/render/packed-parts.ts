import type { Judge } from '../../ledger/judge/judge.js';
import { traceFrom } from '../../ledger/trace/trace.js';
import { readLifecycles } from '../recording/lifecycles-file.js';
import type { Report } from '../recording/report.js';
import { EventCollector } from './event-list.js';
import { traceViewOf } from './pictures.js';
import type { Omissions, PackedParts, TraceView } from './views.js';

/** These bounds keep report.html small enough to open at once, and to attach to a CI run. */
const limits = { listedTraces: 5000, otherTraces: 2000, steps: 100_000, keyCharacters: 16_000_000 };

function tracesOf(keys: Iterable<string>, judge: Judge): TraceView[] {
  const traces: TraceView[] = [];
  let steps = 0;
  for (const key of keys) {
    const judgement = steps < limits.steps ? judge.judgementOf(key) : undefined;
    if (!judgement) continue;
    const trace = traceViewOf(traceFrom(key, judgement, judge.context));
    traces.push(trace);
    steps += trace.steps.length;
  }
  return traces;
}

/** Gathers what report.html needs in order to answer for any key with no server, and counts what does not fit. */
export async function packedPartsOf(
  report: Report,
  judge: Judge,
  isCut: boolean,
): Promise<{ parts: PackedParts; omissions: Omissions }> {
  const collector = new EventCollector();
  const keys: PackedParts['keys'] = { succeeded: [], refused: [] };
  let characters = 0;
  await readLifecycles(report.recording, (line) => {
    if (collector.take(line) || (line.class !== 'succeeded' && line.class !== 'refused')) return;
    characters += line.key.length;
    if (characters <= limits.keyCharacters) keys[line.class].push(line.key);
  });
  const events = collector.listFor(report);
  const examples = [...report.losses, ...report.unknowns].flatMap((row) => row.examples);
  const listed = events.events.slice(0, limits.listedTraces).map(({ key }) => key);
  const others = [keys.refused, keys.succeeded].flatMap((each) => each.slice(0, limits.otherTraces));
  const traces = tracesOf(new Set([...examples, ...listed, ...others]), judge);
  const known = events.events.length + keys.succeeded.length + keys.refused.length;
  const all = report.lifecycles.emitted + report.lifecycles.refused;
  return {
    parts: { events, traces, keys },
    omissions: { keys: all - known, traces: all - traces.length, isCut },
  };
}
