import { delayedType } from '../../../rabbitmq/model/router.js';
import { causes } from '../../../ledger/outcome.js';
import { has, type Publish } from '../../../ledger/fold/steps.js';
import { isBySettings } from './at-broker.js';
import { hopName } from './hop-name.js';
import {
  type DiagnosedLifecycle,
  type Facts,
  needsNoRemedy,
  signIf,
  type Symptom,
  wasForgotten,
} from './symptom.js';

/**
 * Queue depths are only sampled, and a sample can miss the peak. A queue counts as having been full at this share of
 * its limit.
 */
const nearlyFull = 0.8;

const routeOf = ({ exchange, routingKey }: Pick<Publish, 'exchange' | 'routingKey'>): string =>
  exchange === '' ? `queue ${routingKey}` : `exchange ${exchange} with key "${routingKey}"`;

/** Gives each queue that a message of the lifecycle was routed to, but never delivered from. */
function missed({ trail }: DiagnosedLifecycle, { context }: Facts): { publish: Publish; queue: string }[] {
  return trail.publishes.flatMap((publish) => {
    const delivered = trail.deliveriesOf(publish).map(({ queue }) => queue);
    const queues = has(publish, 'http') ? [] : context.queuesOf(publish);
    return queues.filter((queue) => !delivered.includes(queue)).map((queue) => ({ publish, queue }));
  });
}

/** A full queue is blamed only for losses with these causes. Any other loss has a better explanation. */
const mayBeOverflow = new Set<string | undefined>([causes.overflow, causes.unexplained, causes.parked]);

function overflowed(lifecycle: DiagnosedLifecycle, facts: Facts): string[] {
  const { context, peakDepths, injections } = facts;
  const { key, loss, takenBy } = lifecycle;
  if (context.ledger.topology.maxLengths.size === 0 || takenBy !== undefined) return [];
  return missed(lifecycle, facts).flatMap(({ publish, queue }) => {
    const limit = context.ledger.topology.maxLengths.get(queue);
    if (limit === undefined) return [];
    if (publish.refused) return injections.withheld(key, publish) ? [] : [queue];
    const wasFull = loss?.cause === causes.overflow || (peakDepths.get(queue) ?? 0) >= nearlyFull * limit;
    return wasFull && mayBeOverflow.has(loss?.cause) ? [queue] : [];
  });
}

function missingQueues(lifecycle: DiagnosedLifecycle, facts: Facts): string[] {
  const { system, ledger } = facts.context;
  const { loss } = lifecycle;
  const wasThere = (queue: string): boolean => ledger.topology.consumersOf(queue).length > 0;
  return (loss && !isBySettings(loss.cause) ? missed(lifecycle, facts) : [])
    .map(({ queue }) => queue)
    .filter((queue) => system.queues?.get(queue)?.exists === false && wasThere(queue));
}

export const overflow: Symptom = {
  seenAs: 'A queue reached its maximum length, and messages for it were dropped or refused',
  remedy:
    'Add consumers or raise the limit. With overflow: reject-publish and confirms, the sender can try again.',
  inLifecycle(lifecycle, facts) {
    const { loss } = lifecycle;
    const signs = overflowed(lifecycle, facts).map((queue) => ({
      at: queue,
      lead: `Queue ${queue} reached its limit of ${facts.context.ledger.topology.maxLengths.get(queue)}`,
      fate: 'dropped or refused',
    }));
    if (signs.length > 0 || loss?.cause !== causes.overflow) return signs;
    // The ledger found an overflow that the search above did not, so the limit is in bytes or belongs to a queue
    // further on.
    const at = hopName(loss.from, loss.to);
    return [{ at, lead: `A queue on ${at} was full`, fate: 'pushed out', detail: loss.detail }];
  },
};

export const refusal: Symptom = {
  seenAs: 'The broker nacked a publish',
  remedy: 'Publish again after a nack, and ack the input only once the output is confirmed.',
  stagedBy: ['nackPublish'],
  inLifecycle: (lifecycle, facts) =>
    lifecycle.trail.publishes.flatMap(({ refused, component }) =>
      signIf(
        refused && overflowed(lifecycle, facts).length === 0,
        component,
        `Publishes of ${component} were not accepted`,
        'refused',
      ),
    ),
};

export const missingQueue: Symptom = {
  seenAs: 'A queue that had a consumer is gone, and messages were still sent to it',
  remedy:
    'Make the queue durable and not exclusive, and have the consumer declare it again when it is cancelled.',
  stagedBy: ['deleteQueue'],
  inLifecycle: (lifecycle, facts) =>
    missingQueues(lifecycle, facts).map((queue) => ({
      at: queue,
      lead: `Queue ${queue} no longer exists`,
      fate: 'sent to it and never delivered',
    })),
};

export const unroutable: Symptom = {
  seenAs: 'A publish was returned, or an event was lost on a route that leads to no queue',
  remedy:
    'Check the routing key against the bindings. Publish as mandatory, or give the exchange an alternate.',
  remedyIfStaged: 'Publish as mandatory and send again what is returned, or give the exchange an alternate.',
  inLifecycle({ key, trail, loss, takenBy }, { context, injections }) {
    // A delayed-message exchange returns every mandatory message, since it routes none at once.
    const isReturned = (publish: Publish): boolean =>
      publish.returned &&
      trail.deliveriesOf(publish).length === 0 &&
      context.ledger.topology.typeOf(publish.exchange) !== delayedType;
    const leadsNowhere = (publish: Publish): boolean =>
      loss?.cause === causes.unroutable &&
      loss.from === publish.component &&
      trail.deliveriesOf(publish).length === 0 &&
      context.queuesOf(publish).every((queue) => context.system.queues?.get(queue)?.exists === false);
    return trail.publishes.flatMap((publish) =>
      signIf(
        (isReturned(publish) || leadsNowhere(publish)) && !injections.withheld(key, publish),
        publish.component,
        `No queue takes what ${publish.component} sends to ${routeOf(publish)}`,
        'not routed',
        { takenBy },
      ),
    );
  },
};

const outliveARestart = 'Use durable or quorum queues, persistent messages, and confirms.';

export const vanished: Symptom = {
  seenAs: 'A message was sent, is in no queue, and was never delivered',
  remedy:
    'Look for a TTL, a purge, a lost binding, or transient messages in a broker that restarted. Only a check from end to end can recover these.',
  remedyIfStaged:
    'No confirm or ack shows such a loss. Only a check from end to end can find these events, and send them again.',
  inLifecycle(lifecycle, facts) {
    const { loss, takenBy } = lifecycle;
    if (!loss || (loss.cause !== causes.unexplained && !wasForgotten(lifecycle))) return [];
    const isExplained = overflowed(lifecycle, facts).length + missingQueues(lifecycle, facts).length > 0;
    const at = hopName(loss.from, loss.to);
    return signIf(
      !isExplained,
      at,
      `Messages disappear on ${at}`,
      wasForgotten(lifecycle) ? 'left unacked, and never delivered again' : 'sent and never delivered',
      { takenBy, detail: loss.detail, ...(takenBy === 'restartBroker' && { remedy: outliveARestart }) },
    );
  },
};

export const rerouted: Symptom = {
  seenAs: 'A message arrived by another exchange or routing key than it was sent with',
  remedy: 'Look for a shovel, an interceptor, or a program that republishes with the headers unchanged.',
  stagedBy: ['misroute'],
  remedyIfStaged: needsNoRemedy,
  inLifecycle: ({ trail }) =>
    trail.publishes.flatMap((publish) =>
      trail
        .deliveriesOf(publish)
        .flatMap((delivery) =>
          signIf(
            routeOf(delivery) !== routeOf(publish) && !has(delivery, 'deadLettered'),
            hopName(publish.component, delivery.component),
            `What ${publish.component} sent elsewhere came to ${delivery.component} from queue ${delivery.queue}`,
            'rerouted',
          ),
        ),
    ),
};

export const doubledConsumers: Symptom = {
  seenAs:
    'A component got one message from two queues, or an event was lost to another component that reads the same queue',
  remedy:
    'Replicas share one queue, and different components have one each. Remove the stale queue or binding.',
  inLifecycle: ({ trail, loss }, { context }) =>
    trail.deliveries.flatMap((delivery) => {
      const { component, queue, message } = delivery;
      const [publish] = has(delivery, 'deadLettered') ? [] : trail.causesOf(delivery);
      const isTwice = (publish?.type === 'publish' ? trail.deliveriesOf(publish) : []).some(
        (other) => other.component === component && other.queue !== queue && !has(other, 'deadLettered'),
      );
      const readers = loss && message !== '' ? context.ledger.topology.consumersOf(queue) : [];
      // If another component got the same message from this queue, the queue is a stream. Its readers do not compete.
      const isShared = trail.deliveries.some(
        (other) => other.message === message && other.queue === queue && other.component !== component,
      );
      const isStolen =
        readers.length > 1 &&
        !isShared &&
        loss?.to === component &&
        loss.cause === causes.silent &&
        !queue.startsWith('amq.');
      return [
        ...signIf(isTwice, component, `${component} is subscribed twice`, 'delivered to it from two queues'),
        ...signIf(
          isStolen,
          queue,
          `${readers.join(' and ')} both read queue ${queue}`,
          `taken by ${component}`,
        ),
      ];
    }),
};
