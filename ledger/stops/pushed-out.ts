import { entryOf } from '../../base/sets.js';
import type { JudgingContext } from '../context/judging-context.js';
import { has, type Publish, startOf } from '../fold/steps.js';
import { Trail } from '../fold/trail.js';

/** For each finished run, the ids of the messages that each of its full queues has dropped. */
const droppedByRun = new WeakMap<JudgingContext, Map<string, ReadonlySet<string>>>();

/** The messages that entered the queue and were not delivered from it, in the order of sending. */
function undeliveredIn(queue: string, context: JudgingContext): Publish[] {
  const { ledger } = context;
  // A message that carries a batch is in the trail of each of its events.
  const byId = new Map<string, Publish>();
  for (const key of ledger.keys()) {
    const trail = new Trail(ledger.stepsOf(key));
    for (const publish of trail.publishes) {
      if (publish.refused || publish.returned || has(publish, 'withheld')) continue;
      if (trail.deliveriesOf(publish).some((delivery) => delivery.queue === queue)) continue;
      if (context.routingOf(publish).sure.includes(queue)) byId.set(publish.id, publish);
    }
  }
  return [...byId.values()].sort((a, b) => startOf(a) - startOf(b) || a.number - b.number);
}

function droppedFrom(queue: string, context: JudgingContext): Set<string> {
  const depth = context.system.queues?.get(queue)?.depth ?? Infinity;
  const { overflow = '' } = context.ledger.topology.settingsOf(queue);
  const sent = undeliveredIn(queue, context);
  // A full queue drops its oldest message, unless it is set to refuse the new one.
  const dropped = overflow.startsWith('reject-publish')
    ? sent.slice(depth)
    : sent.slice(0, Math.max(0, sent.length - depth));
  return new Set(dropped.map(({ id }) => id));
}

/**
 * Whether a queue with a limit has had no room for this message, though it holds others at the end of a run. If it was
 * sent 30 messages and holds 10, then 20 are gone, and a consumer that came now would not get them.
 */
export function wasPushedOut(publish: Publish, queue: string, context: JudgingContext): boolean {
  const { maxLength, maxBytes } = context.ledger.topology.settingsOf(queue);
  if (!context.system.final || (maxLength ?? maxBytes) === undefined) return false;
  const dropped = droppedByRun.get(context) ?? new Map<string, ReadonlySet<string>>();
  droppedByRun.set(context, dropped);
  return entryOf(dropped, queue, () => droppedFrom(queue, context)).has(publish.id);
}
