import type { Incarnation, ConnectionBreak } from '../fold/incarnation.js';
import { causes, doubts, type Loss } from '../outcome.js';
import { breakMetBy, has, type Publish, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

type Close = ConnectionBreak & { reason: string };

/** A close is blamed only within this time of a publish that it may have lost, or of the last traffic of a program. */
const soonMs = 1000;

/** The causes that we infer for a publish that never arrived. The broker's reason for a close replaces them. */
const inferredCauses = new Set<string>([
  causes.kill,
  causes.stop,
  causes.crash,
  causes.connectionLost,
  causes.unexplained,
  causes.unroutable,
]);

/** The causes and doubts that events get when the broker has cut off their consumer. */
const causesAfterCutOff = new Set<string>([
  causes.noConsumer,
  causes.connectionLost,
  causes.crash,
  causes.givenUp,
  doubts.queued,
  doubts.held,
  doubts.unproven,
]);

const isClose = (connectionBreak: ConnectionBreak | undefined): connectionBreak is Close =>
  connectionBreak?.reason !== undefined;

const breakOf = (step: TrailStep): ConnectionBreak | undefined =>
  step.incarnation.severs.get(breakMetBy(step) ?? -1);

/**
 * The close that kept this publish out of the broker. Its reason names the publish's exchange, or it came right after
 * it.
 */
function closeThatTook(publish: Publish, trail: Trail, cause: string): Close | undefined {
  const isAnswered = publish.confirmed || publish.returned || trail.deliveriesOf(publish).length > 0;
  const close = isAnswered || has(publish, 'withheld') ? undefined : breakOf(publish);
  if (!isClose(close)) return undefined;
  if (close.reason.includes(`exchange '${publish.exchange}'`)) return close;
  return cause !== causes.unroutable && close.timeMs - publish.startMs < soonMs ? close : undefined;
}

/** The close after which this incarnation published and handled no more events. */
function finalClose({ severs, lastTrafficMs }: Incarnation): Close | undefined {
  return [...severs.values()].filter(isClose).findLast(({ timeMs }) => lastTrafficMs - timeMs < soonMs);
}

/** The close that cut off the component which had this event, or was to get it. */
function closeThatCutOff({ to, cause }: Loss, trail: Trail, context: JudgingContext): Close | undefined {
  if (!causesAfterCutOff.has(cause)) return undefined;
  const last = trail.deliveries.findLast(({ component }) => component === to);
  const own = last && breakOf(last);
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
  for (const publish of inferredCauses.has(loss.cause) ? trail.publishes : []) {
    const close = publish.component === loss.from && closeThatTook(publish, trail, loss.cause);
    if (close) return told(causes.closedByBroker, loss.from, close);
  }
  const close = closeThatCutOff(loss, trail, context);
  if (!close) return loss;
  return told(loss.cause === causes.connectionLost ? causes.closedByBroker : loss.cause, loss.to, close);
}
