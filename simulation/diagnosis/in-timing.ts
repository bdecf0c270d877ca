import type { Incarnation } from '../../ledger/incarnation.js';
import { causes, doubts } from '../../ledger/outcome.js';
import { counted, seconds } from '../../schemas/text.js';
import { fairShare } from './arrivals.js';
import { type Facts, hopName, type Sighting, signIf, type Symptom } from './symptom.js';
import { longestStallMs, median } from './waits.js';

/** Below these, a busy machine is explanation enough. */
const leastStallMs = 2000;
const leastLongWaitMs = 1000;
const leastUsualWaitMs = 200;
/** How many times its own usual work a stall is, and the quickest channel's usual wait a slow one's. */
const timesUsual = 10;

const livingIn = (component: string, { survey }: Facts): Incarnation[] =>
  [...survey.ledger.incarnations.values()].filter(
    (incarnation) => incarnation.components.has(component) && !incarnation.ending,
  );

const isIdleAtEnd = (component: string, facts: Facts): boolean =>
  livingIn(component, facts).every(
    (each) => facts.endMs - each.corrected(each.lastTrafficMs) >= leastStallMs / 4,
  );

export const notConsuming: Symptom = {
  seenAs:
    'A live instance finished nothing for 2 s, and for ten times its usual work, while messages waited for it; or they still wait at the end',
  remedy:
    'Look for a blocked event loop, a cancelled consumer, or unacked messages that fill the prefetch. Check liveness by progress, not by the process.',
  inLifecycle({ loss }, facts) {
    const isWaiting = [doubts.queued, doubts.held, causes.noConsumer].some((cause) => cause === loss?.cause);
    if (!loss || !isWaiting || livingIn(loss.to, facts).length === 0) return [];
    const lead = `${loss.to} is alive, and has stopped consuming`;
    return signIf(isIdleAtEnd(loss.to, facts), loss.to, lead, 'left waiting for it');
  },
  inRun: ({ waits, arrivals }) =>
    [...waits.workers.values()].flatMap((worker): Sighting[] => {
      const { incarnation, component, tookMs } = worker;
      const subscribed = [...arrivals.consumers.values()]
        .filter((consumer) => consumer.incarnation === incarnation.id && consumer.component === component)
        .map(({ sinceMs }) => incarnation.corrected(sinceMs));
      const stallMs = longestStallMs(worker, Math.min(...subscribed));
      // Not the median: a pause behind the proxy can lengthen most deliveries.
      const usualMs = Float64Array.from(tookMs).sort()[tookMs.length >> 2] ?? 0;
      if (stallMs < Math.max(leastStallMs, timesUsual * usualMs)) return [];
      const evidence = `${component} (${incarnation.instance}) was alive, and finished nothing for ${seconds(stallMs)} while messages waited.`;
      return [{ at: component, count: 1, evidence }];
    }),
};

export const noConsumer: Symptom = {
  seenAs: 'Events wait in a queue whose consumers are all gone, or that never had one',
  remedy: 'Restart the consumer by a supervisor, and alert on a queue with messages and no consumer.',
  inLifecycle: ({ loss }, facts) =>
    loss?.cause === causes.noConsumer && livingIn(loss.to, facts).length === 0
      ? [{ at: loss.to, lead: `Nobody consumes for ${loss.to}`, fate: 'left in the queue' }]
      : [],
};

export const starved: Symptom = {
  seenAs: `An instance got none of the last ${fairShare} messages of its queue, nor any before; or a component got nothing in a run that left events unfinished, other than by a crash`,
  remedy: 'Check its bindings. Among replicas, look for a consumer priority, or a sibling with no prefetch.',
  inRun({ arrivals, survey, isAnyAstray }) {
    const consumers = [...arrivals.consumers.values()];
    const onOurClock = (id: string, timeMs: number): number =>
      survey.ledger.incarnation(id).corrected(timeMs);
    const passedOver = consumers.flatMap(({ incarnation, component, queue, sinceMs, received }) => {
      const { instance, ending } = survey.ledger.incarnation(incarnation);
      const later = (arrivals.latest.get(queue) ?? []).filter(
        (other) => onOurClock(other.incarnation, other.timeMs) > onOurClock(incarnation, sinceMs),
      );
      const evidence = `${component} (${instance}) got nothing from queue ${queue}, while other consumers got at least ${fairShare}.`;
      return received === 0 &&
        !ending &&
        !arrivals.hasFlag(queue, 'singleActive') &&
        later.length >= fairShare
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
    return [...passedOver, ...(isAnyAstray ? unfed : [])];
  },
};

export const slowChannel: Symptom = {
  seenAs:
    'Messages waited for half of `within` and at least 1 s; or usually for 200 ms, and ten times as long as on the quickest channel',
  remedy: 'If the queue grew, add consumers or make them faster. If not, look at the link and the prefetch.',
  inLifecycle: ({ loss }, facts) =>
    loss?.cause === doubts.queued && !isIdleAtEnd(loss.to, facts)
      ? [
          {
            at: hopName(loss.from, loss.to),
            lead: `${loss.to} does not keep up`,
            fate: 'still queued at the end',
          },
        ]
      : [],
  inRun({ waits, survey, peakDepths }) {
    const hops = [...waits.transits].map(([at, transit]) => ({
      at,
      ...transit,
      usualMs: median(transit.ms),
    }));
    const longMs = Math.max(leastLongWaitMs, survey.rules.withinMs / 2);
    return hops.flatMap(({ at, queue, ms, usualMs }): Sighting[] => {
      const others = hops.filter((other) => other.at !== at).map((other) => other.usualMs);
      const quickestMs = others.length > 0 ? Math.min(...others) : 0;
      const isUsual = usualMs >= Math.max(leastUsualWaitMs, timesUsual * quickestMs);
      const boundMs = isUsual ? Math.min(usualMs, longMs) : longMs;
      const long = ms.filter((waitMs) => waitMs >= boundMs);
      const longestMs = long.reduce((a, b) => Math.max(a, b), 0);
      const evidence =
        `On ${at}, ${counted(long.length, 'message')} waited from ${seconds(boundMs)} to ${seconds(longestMs)}.` +
        (peakDepths.has(queue) ? ` The queue held up to ${peakDepths.get(queue)}.` : '');
      return long.length > 0 ? [{ at, count: long.length, evidence }] : [];
    });
  },
};
