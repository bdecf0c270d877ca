import type { Incarnation, ConnectionBreak } from '../fold/incarnation.js';
import { causes, doubts, type Loss } from '../outcome.js';
import { has, type Publish, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

type Close = ConnectionBreak & { reason: string };

/** A publish is taken by a close only if it was still on its way, and a program exits over a close only at once. */
const soonMs = 1000;

/** What we infer of a publish that never arrived, when the broker has told us nothing. */
const guesses = new Set<string>([
  causes.kill,
  causes.stop,
  causes.crash,
  causes.connectionLost,
  causes.unexplained,
  causes.unroutable,
]);

/** What becomes of the events that wait for a consumer which the broker has cut off. */
const aftermaths = new Set<string>([
  causes.noConsumer,
  causes.connectionLost,
  causes.crash,
  causes.givenUp,
  doubts.queued,
  doubts.held,
  doubts.unproven,
]);

const isClose = (sever: ConnectionBreak | undefined): sever is Close => sever?.reason !== undefined;

const severAfter = ({ incarnation, number }: TrailStep): ConnectionBreak | undefined =>
  incarnation.severs.get(incarnation.breakAfter(number) ?? -1);

/** The close that kept this publish out of the broker: it names the publish's exchange, or came right after it. */
function closeThatTook(publish: Publish, trail: Trail, cause: string): Close | undefined {
  const isAnswered = publish.confirmed || publish.returned || trail.deliveriesOf(publish).length > 0;
  const close = isAnswered || has(publish, 'withheld') ? undefined : severAfter(publish);
  if (!isClose(close)) return undefined;
  if (close.reason.includes(`exchange '${publish.exchange}'`)) return close;
  return cause !== causes.unroutable && close.timeMs - publish.startMs < soonMs ? close : undefined;
}

/** The close after which this incarnation had nothing more to do with any event. */
function finalClose({ severs, lastTrafficMs }: Incarnation): Close | undefined {
  return [...severs.values()].filter(isClose).findLast(({ timeMs }) => lastTrafficMs - timeMs < soonMs);
}

/** The close that cut off the component which had this event, or was to get it. */
function closeThatCutOff({ to, cause }: Loss, trail: Trail, context: JudgingContext): Close | undefined {
  if (!aftermaths.has(cause)) return undefined;
  const last = trail.deliveries.findLast(({ component }) => component === to);
  const own = last && severAfter(last);
  if (last && cause !== causes.noConsumer)
    return isClose(own) && (cause !== causes.crash || finalClose(last.incarnation)) ? own : undefined;
  // An incarnation that was cut off and then replaced does not explain why its successor fails to consume.
  const latest = [...context.ledger.incarnations.values()]
    .filter(({ components, lastTrafficMs }) => components.has(to) && lastTrafficMs > -Infinity)
    .sort((a, b) => b.corrected(b.lastTrafficMs) - a.corrected(a.lastTrafficMs))[0];
  return latest && finalClose(latest);
}

/**
 * What the broker said comes before what we infer. Where its close of a connection or an AMQP channel is behind a
 * loss, the loss carries the broker's words. For example, a publish to an exchange that does not exist is lost to
 * "closed by the broker", and so are the publishes that followed it on that AMQP channel.
 */
export function withCloseReason(loss: Loss, trail: Trail, context: JudgingContext): Loss {
  const told = (cause: string, component: string, { reason }: Close): Loss => ({
    ...loss,
    cause,
    detail: `${component} was cut off when ${reason}.`,
  });
  for (const publish of guesses.has(loss.cause) ? trail.publishes : []) {
    const close = publish.component === loss.from && closeThatTook(publish, trail, loss.cause);
    if (close) return told(causes.closedByBroker, loss.from, close);
  }
  const close = closeThatCutOff(loss, trail, context);
  if (!close) return loss;
  return told(loss.cause === causes.connectionLost ? causes.closedByBroker : loss.cause, loss.to, close);
}
