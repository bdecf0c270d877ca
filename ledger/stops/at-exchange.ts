import { readEnvelope } from '../../rabbitmq/model/envelope.js';
import { faultKind } from '../../schemas/observation.js';
import { quoted } from '../../base/text.js';
import { lostWithClassicQueue } from './at-failed-node.js';
import { broken, type StopFinding, open, routeInWords } from './finding.js';
import { causes, doubts } from '../outcome.js';
import { has, type Publish, startOf } from '../fold/steps.js';
import { interruptionAfter } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import { QueueExits } from './queue-exits.js';
import { queued, shovelled } from './whereabouts.js';

/** A delayed exchange routes a message a little after it falls due, so we allow it this much more time. */
const dueSlackMs = 1000;

/** What kept a publish from its queues: a fault, a nack, a return, or a delay. */
export function fateAtBroker(publish: Publish, context: JudgingContext): StopFinding | undefined {
  if (has(publish, 'withheld')) return broken(faultKind(publish.fault) || causes.unexplained);
  const queues = context.queuesOf(publish);
  if (publish.refused) {
    const full = queues.find((queue) =>
      context.ledger.topology.settingsOf(queue).overflow?.startsWith('reject'),
    );
    const [atFailedNode] =
      full === undefined
        ? queues.flatMap((queue) => lostWithClassicQueue(publish, queue, context) ?? [])
        : [];
    return (
      atFailedNode ??
      broken(causes.refused, full && `The queue ${quoted(full)} rejects publishes while it is full.`)
    );
  }
  // A delayed exchange returns every mandatory message that it holds, and routes it later all the same.
  if (context.routingOf(publish).isDelayed) return delayed(publish, context);
  if (!publish.returned) return undefined;
  const exits = new QueueExits(context, publish, []);
  const [gone] = queues.flatMap((queue) => exits.disruptionIn(queue) ?? exits.endOfQueue(queue) ?? []);
  return gone ?? unroutable(publish, context);
}

function delayed(publish: Publish, context: JudgingContext): StopFinding | undefined {
  const { delayMs = 0 } = readEnvelope(publish.envelope);
  if ((context.system.atMs ?? -Infinity) > startOf(publish) + delayMs + dueSlackMs) return undefined;
  return open(doubts.delayed, `The exchange ${quoted(publish.exchange)} holds it for ${delayMs} ms.`);
}

/**
 * Finds a message that took another way than its sender can have meant, such as an alternate exchange or a binding that
 * was missing at the time. A shovel also counts, as a doubt, since we cannot follow it.
 */
export function wrongTurnOf(publish: Publish, context: JudgingContext): StopFinding | undefined {
  const { detour, missed, exchanges } = context.routingOf(publish);
  for (const exchange of exchanges) {
    const link = context.linkFrom('exchange', exchange);
    if (link !== undefined) return shovelled(link, `the exchange ${quoted(exchange)}`);
  }
  if (detour) {
    const queues = context.queuesOf(publish).map(quoted).join(', ');
    return broken(
      causes.alternate,
      `No binding of the exchange ${quoted(detour.exchange)} matched it, with its routing key ` +
        `${quoted(publish.routingKey)}. The alternate exchange ${quoted(detour.alternate)} ` +
        (queues === '' ? 'had no queue for it either.' : `passed it to ${queues}.`),
    );
  }
  const isRead = (queue: string): boolean => context.consumersAfter(queue, publish.routingKey).length > 0;
  return missed.some(isRead) ? unroutable(publish, context) : undefined;
}

function unroutable(publish: Publish, context: JudgingContext): StopFinding {
  const [missed] = context.routingOf(publish).missed;
  const why =
    publish.exchange === ''
      ? 'which did not exist'
      : missed === undefined
        ? 'and no binding matched it'
        : `at a time when the queue ${quoted(missed)} was not bound to that`;
  return broken(causes.unroutable, `It was sent to ${routeInWords(publish)}, ${why}.`);
}

/** What became of a message for which we know of no queue. */
export function withNoKnownQueue(publish: Publish, context: JudgingContext): StopFinding {
  const { ledger, system } = context;
  if (ledger.topology.knows(publish) && !ledger.topology.isMissing(publish.exchange))
    return unroutable(publish, context);
  // A publish to an exchange that does not exist makes the broker close the AMQP channel, which shows as an
  // interruption.
  const interruption = publish.confirmed ? undefined : interruptionAfter(publish.incarnation, publish.number);
  return system.queues ? broken(interruption ?? causes.unexplained) : queued;
}
