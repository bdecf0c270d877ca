import { readEnvelope } from '../schemas/envelope.js';
import { faultKind } from '../schemas/observation.js';
import { quoted } from '../schemas/text.js';
import { broken, type Finding, open, routeInWords } from './finding.js';
import { causes, doubts } from './outcome.js';
import { has, type Publish, startOf } from './steps.js';
import { mishapAfter } from './stop.js';
import type { Survey } from './survey.js';
import { Vanishing } from './vanishing.js';
import { queued, shovelled } from './whereabouts.js';

/** A delayed exchange routes a message a little after it falls due. */
const dueSlackMs = 1000;

/** What kept a publish from its queues: a fault, a nack, a return, or a delay. */
export function fateAtBroker(publish: Publish, survey: Survey): Finding | undefined {
  if (has(publish, 'withheld')) return broken(faultKind(publish.fault) || causes.unexplained);
  const queues = survey.queuesOf(publish);
  if (publish.refused) {
    const full = queues.find((queue) =>
      survey.ledger.topology.settingsOf(queue).overflow?.startsWith('reject'),
    );
    return broken(causes.refused, full && `The queue ${quoted(full)} rejects publishes while it is full.`);
  }
  // A delayed exchange returns every mandatory message that it holds, and routes it later all the same.
  if (survey.routingOf(publish).isDelayed) return delayed(publish, survey);
  if (!publish.returned) return undefined;
  const vanishing = new Vanishing(survey, publish, []);
  const [gone] = queues.flatMap((queue) => vanishing.upsetIn(queue) ?? vanishing.endOfQueue(queue) ?? []);
  return gone ?? unroutable(publish, survey);
}

function delayed(publish: Publish, survey: Survey): Finding | undefined {
  const { delayMs = 0 } = readEnvelope(publish.envelope);
  if ((survey.scene.atMs ?? -Infinity) > startOf(publish) + delayMs + dueSlackMs) return undefined;
  return open(doubts.delayed, `The exchange ${quoted(publish.exchange)} holds it for ${delayMs} ms.`);
}

/** It took another way than its sender can have meant, or one that we can't follow. */
export function astray(publish: Publish, survey: Survey): Finding | undefined {
  const { detour, missed, exchanges } = survey.routingOf(publish);
  for (const exchange of exchanges) {
    const link = survey.linkFrom('exchange', exchange);
    if (link !== undefined) return shovelled(link, `the exchange ${quoted(exchange)}`);
  }
  if (detour) {
    const queues = survey.queuesOf(publish).map(quoted).join(', ');
    return broken(
      causes.alternate,
      `No binding of the exchange ${quoted(detour.exchange)} matched it, with its routing key ` +
        `${quoted(publish.routingKey)}. The alternate exchange ${quoted(detour.alternate)} ` +
        (queues === '' ? 'had no queue for it either.' : `passed it to ${queues}.`),
    );
  }
  const isRead = (queue: string): boolean => survey.consumersAfter(queue, publish.routingKey).length > 0;
  return missed.some(isRead) ? unroutable(publish, survey) : undefined;
}

function unroutable(publish: Publish, survey: Survey): Finding {
  const [missed] = survey.routingOf(publish).missed;
  const why =
    publish.exchange === ''
      ? 'which did not exist'
      : missed === undefined
        ? 'and no binding matched it'
        : `at a time when the queue ${quoted(missed)} was not bound to that`;
  return broken(causes.unroutable, `It was sent to ${routeInWords(publish)}, ${why}.`);
}

/** We know of no queue for it. */
export function strayed(publish: Publish, survey: Survey): Finding {
  const { ledger, scene } = survey;
  if (ledger.topology.knows(publish) && !ledger.topology.isMissing(publish.exchange))
    return unroutable(publish, survey);
  // The broker closes the AMQP channel over an exchange that doesn't exist.
  const mishap = publish.confirmed ? undefined : mishapAfter(publish.incarnation, publish.number);
  return scene.queues ? broken(mishap ?? causes.unexplained) : queued;
}
