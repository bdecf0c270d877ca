import { entryOf, groupBy } from '../../base/sets.js';
import { isAt } from '../context/handling.js';
import type { JudgingContext } from '../context/judging-context.js';
import { type Delivery, has, isConsumed, type Publish, wasDropped } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';

/** A message that a component sent while it was taken to be working on an event. */
interface Output {
  route: string;
  /** How long after the component had settled the event. It is 0 if it still held it. */
  lagMs: number;
  /** The time since its previous message or its ack, whichever came later. It is 0 for the event's first message. */
  pauseMs: number;
}

/** Messages that a handler sends together, or together with its ack, are no further apart than this. */
const togetherMs = 20;
/** How much later than usual a message may be. A handler that acks first has its whole work in between, which varies. */
const slackMs = { ifAcksLast: 60, ifAcksFirst: 500 };

const routeOf = ({ component, exchange, routingKey }: Publish): string =>
  JSON.stringify([component, exchange, routingKey]);

const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;

/** One proxy has timed all these steps, so their times need no correction. */
function lagOf({ startMs }: Publish, deliveries: readonly Delivery[]): number {
  const before = deliveries.filter((delivery) => delivery.startMs <= startMs && !wasDropped(delivery));
  const last = before.toSorted((a, b) => a.startMs - b.startMs).at(-1);
  // The handler never got the event, so it can't have sent this.
  if (!last) return deliveries.some(wasDropped) ? Infinity : 0;
  // A handler whose connection broke may work on.
  if (!isConsumed(last) && last.settled !== 'rejected') return 0;
  return Math.max(0, startMs - Math.max(...before.map(({ endMs }) => endMs)));
}

/**
 * With `workload.oneAtATime`, the proxy takes all that a component sends for the work of the last event that it got. A
 * message from a timer would then stand in for an output that was never sent. No single message shows where it came from,
 * but a timer does not keep step with the events: it sends long after the ack, or sends one more message after a pause.
 * Once a route has had such a message, any message on it may be the timer's.
 *
 * For example, `billing` sends each invoice before it acks, drops order 7, and sends a status report a second later.
 */
export class TimerFinder {
  readonly #context: JudgingContext;
  /** For each component, what it sent for each event that it sent anything for. */
  readonly #outputs = new Map<string, Output[][]>();
  #routes: ReadonlySet<string> | undefined;

  constructor(context: JudgingContext) {
    this.#context = context;
  }

  learn(trail: Trail): void {
    const ends = [...this.#context.ends.flat(), ...this.#context.rules.mayEndAt];
    const reaching = trail.publishes.filter(
      (publish) => has(publish, 'wire') && trail.deliveriesAfter(publish).some((step) => isAt(step, ends)),
    );
    for (const [component, publishes] of groupBy(reaching, (publish) => publish.component)) {
      const deliveries = trail.deliveries.filter((delivery) => delivery.component === component);
      const digests = new Set<number>();
      // A resend has the same body, and may rightly come late.
      const firsts = publishes
        .toSorted((a, b) => a.startMs - b.startMs)
        .filter(({ digest }) => digests.size < digests.add(digest).size);
      const outputs = firsts.map((publish, index): Output => {
        const lagMs = lagOf(publish, deliveries);
        const sinceMs = publish.startMs - (firsts[index - 1]?.startMs ?? publish.startMs);
        return { route: routeOf(publish), lagMs, pauseMs: Math.min(lagMs, sinceMs) };
      });
      // An event that was delivered twice rightly has twice the messages, so only a late one tells anything there.
      const wasRepeated = deliveries.filter(isConsumed).length > 1;
      entryOf(this.#outputs, component, () => []).push(
        wasRepeated ? outputs.map((output) => ({ ...output, pauseMs: 0 })) : outputs,
      );
    }
  }

  /** The component whose message for this event may have come from a timer. Ask only when all events are learnt. */
  senderIn(trail: Trail): string | undefined {
    const routes = (this.#routes ??= new Set([...this.#outputs.values()].flatMap(routesOutOfStep)));
    return routes.size > 0 ? trail.publishes.find((step) => routes.has(routeOf(step)))?.component : undefined;
  }
}

function routesOutOfStep(events: readonly Output[][]): string[] {
  const usualCount = median(events.map(({ length }) => length));
  const usualLagMs = median(events.map((outputs) => outputs.at(-1)?.lagMs ?? 0));
  const mostLagMs = 2 * usualLagMs + (usualLagMs === 0 ? slackMs.ifAcksLast : slackMs.ifAcksFirst);
  const isOutOfStep = ({ lagMs, pauseMs }: Output, count: number): boolean =>
    lagMs >= mostLagMs || (count > usualCount && pauseMs > togetherMs);
  return events.flatMap((outputs) =>
    outputs.filter((output) => isOutOfStep(output, outputs.length)).map(({ route }) => route),
  );
}
