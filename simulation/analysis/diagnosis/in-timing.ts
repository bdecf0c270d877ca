import type { Incarnation } from '../../../ledger/fold/incarnation.js';
import { causes, doubts } from '../../../ledger/outcome.js';
import { counted, seconds } from '../../../base/text.js';
import { starvedAfter } from './arrivals.js';
import { mayStillHold } from './in-handling.js';
import { nodeFaults } from './node-faults.js';
import { hopName } from './hop-name.js';
import { type Facts, needsNoRemedy, type Sighting, signIf, type Symptom } from './symptom.js';
import { longestStallMs, median } from './waits.js';

/** Stalls and waits that are shorter than these three limits are not reported, since a busy machine can cause them. */
const minStallMs = 2000;
const minLongWaitMs = 1000;
const minUsualWaitMs = 200;
/**
 * A stall must last this many times as long as the instance's usual work. Likewise, a hop counts as slow only if its
 * usual wait is this many times that of the quickest other hop.
 */
const timesUsual = 10;

const livingIn = (component: string, { context }: Facts): Incarnation[] =>
  [...context.ledger.incarnations.values()].filter(
    (incarnation) => incarnation.components.has(component) && !incarnation.ending,
  );

const isIdleAtEnd = (component: string, facts: Facts): boolean =>
  livingIn(component, facts).every(
    (each) => facts.endMs - each.corrected(each.lastTrafficMs) >= minStallMs / 4,
  );

const hasBacklog = (component: string, { context }: Facts): boolean =>
  [...(context.system.queues ?? [])].some(
    ([queue, { depth }]) =>
      (depth > 0 || context.busyQueues.has(queue)) &&
      context.ledger.topology.consumersOf(queue).includes(component),
  );

export const held: Symptom = {
  seenAs:
    'At the end an event was in a delay queue, or was acked by a live component that may keep events in memory',
  remedy:
    'If events may take this long, raise lifecycle.within. If not, see why they are not passed on in time.',
  inLifecycle(lifecycle, facts) {
    const { loss } = lifecycle;
    if (!loss) return [];
    const within = `lifecycle.within, which is ${seconds(facts.context.rules.withinMs)}`;
    const at = hopName(loss.from, loss.to);
    if (loss.cause === doubts.delayed)
      return [
        {
          at,
          lead: `Events on ${at} are held longer than ${within}`,
          fate: 'still delayed at the end',
          detail: loss.detail,
        },
      ];
    return signIf(
      mayStillHold(lifecycle, facts),
      at,
      `${at} may only be holding events longer than ${within}`,
      loss.cause,
    );
  },
};

export const notConsuming: Symptom = {
  seenAs: 'A live instance finished nothing for a long time while messages waited for it',
  remedy:
    'Look for a blocked event loop, a cancelled consumer, or unacked messages that fill the prefetch. Check liveness by progress, not by the process.',
  stagedBy: ['pause', 'isolate', 'blackhole', ...nodeFaults, 'restartBroker', 'memoryAlarm', 'diskAlarm'],
  remedyIfStaged: needsNoRemedy,
  inLifecycle({ loss }, facts) {
    if (!loss || livingIn(loss.to, facts).length === 0 || !isIdleAtEnd(loss.to, facts)) return [];
    const { to: at, cause, detail } = loss;
    // A `detail` means that the broker closed the AMQP channel before the ack took effect. The handler is then not what
    // holds the event.
    if (cause === doubts.held && detail === undefined) {
      const remedy =
        'If a handler may take this long, raise lifecycle.within. If not, see what it waits for.';
      return [
        {
          at,
          lead: `${at} is alive, and holds events longer than lifecycle.within`,
          fate: 'still being handled',
          remedy,
        },
      ];
    }
    const isWaiting = (cause === doubts.queued || cause === causes.noConsumer) && hasBacklog(at, facts);
    const remedy =
      'Subscribe again whenever the broker cancels a consumer, or closes its AMQP channel or connection.';
    const more = cause === causes.noConsumer ? { detail, remedy, causes: ['outdated subscription'] } : {};
    return signIf(isWaiting, at, `${at} is alive, and has stopped consuming`, 'left waiting for it', more);
  },
  inRun: ({ waits, arrivals }) =>
    [...waits.workers.values()].flatMap((worker): Sighting[] => {
      const { incarnation, component, tookMs } = worker;
      const subscribed = [...arrivals.consumers.values()]
        .filter((consumer) => consumer.incarnation === incarnation.id && consumer.component === component)
        .map(({ sinceMs }) => incarnation.corrected(sinceMs));
      const stallMs = longestStallMs(worker, Math.min(...subscribed));
      // The lower quartile stands for the usual work. The median would not do, since behind the proxy a pause can
      // lengthen most deliveries.
      const usualMs = tookMs.values.toSorted()[tookMs.length >> 2] ?? 0;
      if (stallMs < Math.max(minStallMs, timesUsual * usualMs)) return [];
      const evidence = `${component} (${incarnation.instance}) was alive, and finished nothing for ${seconds(stallMs)} while messages waited.`;
      return [{ at: component, count: 1, evidence }];
    }),
};

export const noConsumer: Symptom = {
  seenAs: 'Events wait in a queue whose consumers are all gone, or that never had one',
  remedy: 'Restart the consumer by a supervisor, and alert on a queue with messages and no consumer.',
  inLifecycle: ({ loss }, facts) =>
    loss?.cause === causes.noConsumer && livingIn(loss.to, facts).length === 0
      ? [
          {
            at: loss.to,
            lead: `Nobody consumes for ${loss.to}`,
            fate: 'left in the queue',
            detail: loss.detail,
          },
        ]
      : [],
};

export const starved: Symptom = {
  seenAs: `An instance got nothing while others got ${starvedAfter} messages from its queue, or a component got nothing while events were lost in routing`,
  remedy: 'Check its bindings. Among replicas, look for a consumer priority, or a sibling with no prefetch.',
  inRun({ arrivals, context, hasRoutingLoss }) {
    const consumers = [...arrivals.consumers.values()];
    const onOurClock = (id: string, timeMs: number): number =>
      context.ledger.incarnation(id).corrected(timeMs);
    const passedOver = consumers.flatMap(({ incarnation, component, queue, sinceMs, received }) => {
      const { instance, ending } = context.ledger.incarnation(incarnation);
      const later = (arrivals.latest.get(queue) ?? []).filter(
        (other) => onOurClock(other.incarnation, other.timeMs) > onOurClock(incarnation, sinceMs),
      );
      const evidence = `${component} (${instance}) got nothing from queue ${queue}, while other consumers got at least ${starvedAfter}.`;
      return received === 0 &&
        !ending &&
        !arrivals.hasFlag(queue, 'singleActive') &&
        later.length >= starvedAfter
        ? [{ at: component, count: 1, evidence }]
        : [];
    });
    const isUnfed = (name: string): boolean =>
      consumers.every(({ component, queue }) => component !== name || !arrivals.latest.has(queue));
    const unfed = [...new Set(consumers.map(({ component }) => component))].filter(isUnfed).map((at) => ({
      at,
      count: 1,
      evidence: `${at} was subscribed, and got nothing in the whole run.`,
    }));
    return [...passedOver, ...(hasRoutingLoss ? unfed : [])];
  },
};

export const slowChannel: Symptom = {
  seenAs: 'Messages waited a long time between two components',
  remedy: 'If the queue grew, add consumers or make them faster. If not, look at the link and the prefetch.',
  stagedBy: ['delay', 'slow', 'throttle', 'block', 'pause', 'isolate', 'blackhole', 'scale'],
  remedyIfStaged: needsNoRemedy,
  inLifecycle: ({ loss }, facts) =>
    loss?.cause === doubts.queued && !isIdleAtEnd(loss.to, facts) && hasBacklog(loss.to, facts)
      ? [
          {
            at: hopName(loss.from, loss.to),
            lead: `${loss.to} does not keep up`,
            fate: 'still queued at the end',
          },
        ]
      : [],
  inRun({ waits, context, peakDepths }) {
    const hops = [...waits.transits].map(([at, transit]) => ({
      at,
      ...transit,
      usualMs: median(transit.ms.values),
    }));
    const longMs = Math.max(minLongWaitMs, context.rules.withinMs / 2);
    return hops.flatMap(({ at, queue, ms, usualMs }): Sighting[] => {
      const others = hops.filter((other) => other.at !== at).map((other) => other.usualMs);
      const quickestMs = others.length > 0 ? Math.min(...others) : 0;
      const isUsual = usualMs >= Math.max(minUsualWaitMs, timesUsual * quickestMs);
      const boundMs = isUsual ? Math.min(usualMs, longMs) : longMs;
      const long = ms.values.filter((waitMs) => waitMs >= boundMs);
      const longestMs = long.reduce((a, b) => Math.max(a, b), 0);
      const evidence =
        `On ${at}, ${counted(long.length, 'message')} waited from ${seconds(boundMs)} to ${seconds(longestMs)}.` +
        (peakDepths.has(queue) ? ` The queue held up to ${peakDepths.get(queue)}.` : '');
      return long.length > 0 ? [{ at, count: long.length, evidence }] : [];
    });
  },
};
