import { readEnvelope } from '../../rabbitmq/model/envelope.js';
import { faultKind } from '../../schemas/observation.js';
import { quoted } from '../../base/text.js';
import { broken, type StopFinding, open, routeInWords } from './finding.js';
import { causes, doubts } from '../outcome.js';
import { has, type Publish, startOf } from '../fold/steps.js';
import { interruptionAfter } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import { Vanishing } from './queue-exits.js';
import { queued, shovelled } from './whereabouts.js';

/** A delayed exchange routes a message a little after it falls due. */
const dueSlackMs = 1000;

/** What kept a publish from its queues: a fault, a nack, a return, or a delay. */
export function fateAtBroker(publish: Publish, context: JudgingContext): StopFinding | undefined {
  if (has(publish, 'withheld')) return broken(faultKind(publish.fault) || causes.unexplained);
  const queues = context.queuesOf(publish);
  if (publish.refused) {
    const full = queues.find((queue) =>
      context.ledger.topology.settingsOf(queue).overflow?.startsWith('reject'),
    );
    return broken(causes.refused, full && `The queue ${quoted(full)} rejects publishes while it is full.`);
  }
  // A delayed exchange returns every mandatory message that it holds, and routes it later all the same.
  if (context.routingOf(publish).isDelayed) return delayed(publish, context);
  if (!publish.returned) return undefined;
  const vanishing = new Vanishing(context, publish, []);
  const [gone] = queues.flatMap(
    (queue) => vanishing.disruptionIn(queue) ?? vanishing.endOfQueue(queue) ?? [],
  );
  return gone ?? unroutable(publish, context);
}

function delayed(publish: Publish, context: JudgingContext): StopFinding | undefined {
  const { delayMs = 0 } = readEnvelope(publish.envelope);
  if ((context.system.atMs ?? -Infinity) > startOf(publish) + delayMs + dueSlackMs) return undefined;
  return open(doubts.delayed, `The exchange ${quoted(publish.exchange)} holds it for ${delayMs} ms.`);
}

/** It took another way than its sender can have meant, or one that we can't follow. */
export function astray(publish: Publish, context: JudgingContext): StopFinding | undefined {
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

/** We know of no queue for it. */
export function strayed(publish: Publish, context: JudgingContext): StopFinding {
  const { ledger, system } = context;
  if (ledger.topology.knows(publish) && !ledger.topology.isMissing(publish.exchange))
    return unroutable(publish, context);
  // The broker closes the AMQP channel over an exchange that doesn't exist.
  const mishap = publish.confirmed ? undefined : interruptionAfter(publish.incarnation, publish.number);
  return system.queues ? broken(mishap ?? causes.unexplained) : queued;
}
