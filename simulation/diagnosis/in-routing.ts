import { causes } from '../../ledger/outcome.js';
import { has, type Publish } from '../../ledger/steps.js';
import { type Case, type Facts, hopName, signIf, type Symptom, wasForgotten } from './symptom.js';

/** A sample can miss the very top. */
const nearlyFull = 0.8;

const routeOf = ({ exchange, routingKey }: Pick<Publish, 'exchange' | 'routingKey'>): string =>
  exchange === '' ? `queue ${routingKey}` : `exchange ${exchange} with key "${routingKey}"`;

/** Each queue that a message of the lifecycle was sent to, and not delivered from. */
function missed({ trail }: Case, { survey }: Facts): { publish: Publish; queue: string }[] {
  return trail.publishes.flatMap((publish) => {
    const delivered = trail.deliveriesOf(publish).map(({ queue }) => queue);
    const queues = has(publish, 'http') ? [] : survey.queuesOf(publish);
    return queues.filter((queue) => !delivered.includes(queue)).map((queue) => ({ publish, queue }));
  });
}

function overflowed(lifecycle: Case, facts: Facts): string[] {
  const { survey, peakDepths } = facts;
  if (survey.ledger.topology.maxLengths.size === 0) return [];
  return missed(lifecycle, facts).flatMap(({ publish, queue }) => {
    const limit = survey.ledger.topology.maxLengths.get(queue);
    const wasFull = (peakDepths.get(queue) ?? 0) >= nearlyFull * (limit ?? Infinity);
    const isGone = 'loss' in lifecycle.outcome && lifecycle.outcome.class !== 'unknown';
    return (publish.refused && limit !== undefined) || (isGone && wasFull) ? [queue] : [];
  });
}

function missingQueues(lifecycle: Case, facts: Facts): string[] {
  const { scene, ledger } = facts.survey;
  const wasThere = (queue: string): boolean => ledger.topology.consumersOf(queue).length > 0;
  return (lifecycle.loss ? missed(lifecycle, facts) : [])
    .map(({ queue }) => queue)
    .filter((queue) => scene.queues?.get(queue)?.exists === false && wasThere(queue));
}

export const overflow: Symptom = {
  seenAs: 'A queue with a greatest length was full, and messages for it were dropped or refused',
  remedy:
    'Add consumers or raise the limit. With overflow: reject-publish and confirms, the sender can try again.',
  inLifecycle: (lifecycle, facts) =>
    overflowed(lifecycle, facts).map((queue) => ({
      at: queue,
      lead: `Queue ${queue} reached its limit of ${facts.survey.ledger.topology.maxLengths.get(queue)}`,
      fate: 'dropped or refused',
    })),
};

export const refusal: Symptom = {
  seenAs: 'The broker nacked a publish',
  remedy: 'Publish again after a nack, and ack the input only once the output is confirmed.',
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
  inLifecycle({ trail, loss }, { survey }) {
    const leadsNowhere = (publish: Publish): boolean =>
      loss?.cause === causes.unroutable &&
      loss.from === publish.component &&
      trail.deliveriesOf(publish).length === 0 &&
      survey.queuesOf(publish).every((queue) => survey.scene.queues?.get(queue)?.exists === false);
    return trail.publishes.flatMap((publish) =>
      signIf(
        publish.returned || leadsNowhere(publish),
        publish.component,
        `No queue takes what ${publish.component} sends to ${routeOf(publish)}`,
        'not routed',
      ),
    );
  },
};

export const vanished: Symptom = {
  seenAs: 'A message was sent, is in no queue, and was never delivered',
  remedy:
    'Look for a TTL, a purge, a lost binding, or transient messages in a broker that restarted. Only a check from end to end can recover these.',
  inLifecycle(lifecycle, facts) {
    const { loss } = lifecycle;
    if (!loss || (loss.cause !== causes.unexplained && !wasForgotten(lifecycle))) return [];
    const isExplained = overflowed(lifecycle, facts).length + missingQueues(lifecycle, facts).length > 0;
    const at = hopName(loss.from, loss.to);
    return signIf(
      !isExplained,
      at,
      `Messages disappear on ${at}`,
      wasForgotten(lifecycle) ? 'left unacked, and never delivered again' : 'sent and never delivered',
    );
  },
};

export const rerouted: Symptom = {
  seenAs: 'A message arrived by another exchange or routing key than it was sent with',
  remedy: 'Look for a shovel, an interceptor, or a program that republishes with the headers unchanged.',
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
  inLifecycle: ({ trail, loss }, { survey }) =>
    trail.deliveries.flatMap((delivery) => {
      const { component, queue, message } = delivery;
      const [publish] = has(delivery, 'deadLettered') ? [] : trail.causesOf(delivery);
      const isTwice = (publish?.type === 'publish' ? trail.deliveriesOf(publish) : []).some(
        (other) => other.component === component && other.queue !== queue && !has(other, 'deadLettered'),
      );
      const readers = loss && message !== '' ? survey.ledger.topology.consumersOf(queue) : [];
      const isStolen =
        readers.length > 1 &&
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
