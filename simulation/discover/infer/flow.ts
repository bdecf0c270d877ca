import { closure, groupBy } from '../../../base/sets.js';
import { isErrorName, queueFactsOf } from '../../../ledger/context/queue-facts.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import { isTemporary, type SeenDelivery, type SeenMessage } from '../watch/traffic.js';
import type { SeenEvent } from './events.js';

/** One event at one component. */
export interface Passage {
  event: SeenEvent;
  /** Without those of its own retries. */
  deliveries: [SeenDelivery, ...SeenDelivery[]];
  /** What it sent on that another component was to get. */
  forwarded: SeenMessage[];
  /** It rejected the event, never answered, or moved it to an error queue. */
  hasFailed: boolean;
}

/** The queues that are named like error queues, and those that get what the others reject. */
function errorQueuesOf(topology: Topology): Set<string> {
  const isDelay = (queue: string): boolean => queueFactsOf(queue, topology, null).isDelay;
  const deadLetterQueues = [...topology.queues].flatMap((queue) => {
    const route = topology.consumersOf(queue).length > 0 && topology.deadLetterRoute(queue, queue);
    return route ? topology.queuesOf(route).filter((other) => other !== queue) : [];
  });
  return new Set(
    [...[...topology.queues].filter(isErrorName), ...deadLetterQueues].filter((queue) => !isDelay(queue)),
  );
}

/** Whether a component sent the message to itself to try again: through a delay queue, unchanged, or as Celery does. */
export function isRetry(
  { from, queues, deliveries, content, properties }: SeenMessage,
  event: SeenEvent,
): boolean {
  if (deliveries.length === 0 || deliveries.some(({ component }) => component !== from)) return false;
  const isRepeat = event.deliveries.some(
    ({ component, message, queue }) =>
      component === from &&
      message.deliveries !== deliveries &&
      queues.includes(queue) &&
      message.content.equals(content),
  );
  const retries = Number((properties.headers as { retries?: unknown } | undefined)?.retries);
  return isRepeat || retries > 0 || deliveries.every(({ queue }) => !queues.includes(queue));
}

/** Where events went, from component to component. A delivery from an error queue is no part of their way. */
export class Flow {
  readonly events: readonly SeenEvent[];
  readonly errorQueues: ReadonlySet<string>;
  readonly passages: ReadonlyMap<string, Passage[]>;

  constructor(events: readonly SeenEvent[], topology: Topology) {
    this.events = events;
    // A queue at which events enter is no error queue, whatever it is called.
    const entered = new Set(events.flatMap(({ entry }) => entry.queues));
    this.errorQueues = new Set([...errorQueuesOf(topology)].filter((queue) => !entered.has(queue)));
    const isRead = (queue: string): boolean => topology.consumersOf(queue).length > 0;
    const goesOn = ({ queues, deliveries }: SeenMessage): boolean =>
      [...queues.filter(isRead), ...deliveries.map(({ queue }) => queue)].some(
        (queue) => !this.errorQueues.has(queue),
      );
    const passages = events.flatMap((event) => {
      const proper = event.deliveries.filter(({ queue }) => !this.errorQueues.has(queue));
      return [...groupBy(proper, ({ component }) => component)].map(([component, deliveries]): Passage => {
        const sent = event.messages.filter(
          (message) => message.from === component && message !== event.entry,
        );
        const isMoved = sent.some(({ queues }) => queues.some((queue) => this.errorQueues.has(queue)));
        const last = deliveries.at(-1);
        const isSettled =
          last?.answer?.kind === 'acked' || (!last?.answer && topology.isAutoAcked(last?.queue ?? ''));
        return {
          event,
          deliveries: deliveries.filter(
            ({ message }, index) => index === 0 || !isRetry(message, event),
          ) as Passage['deliveries'],
          forwarded: sent.filter((message) => goesOn(message) && !isRetry(message, event)),
          hasFailed: isMoved || !isSettled,
        };
      });
    });
    this.passages = groupBy(passages, ({ deliveries }) => deliveries[0].component);
  }

  at(component: string): Passage[] {
    return this.passages.get(component) ?? [];
  }

  /** The components through which events came to this one. */
  upstreamOf(component: string): Set<string> {
    const sendersTo = (name: string): Set<string> =>
      new Set(this.at(name).flatMap(({ deliveries }) => deliveries.map(({ message }) => message.from)));
    return closure(sendersTo(component), sendersTo);
  }
}

/**
 * Sorts a component's deliveries into the steps of its work. Messages from different queues or senders are different
 * steps, and so is each turn of a chain that it sends to itself.
 */
export function stepsOf(passages: readonly Passage[]): { passage: Passage; delivery: SeenDelivery }[][] {
  const all = passages.flatMap((passage) => {
    const turns = new Map<SeenDelivery, number>();
    return passage.deliveries.map((delivery) => {
      const { message, component, queue } = delivery;
      const cause =
        message.from === component
          ? passage.deliveries.findLast(({ atMs }) => atMs <= message.atMs)
          : undefined;
      turns.set(delivery, cause ? (turns.get(cause) ?? 0) + 1 : 0);
      return {
        passage,
        delivery,
        step: JSON.stringify([isTemporary(queue) ? '' : queue, message.from, turns.get(delivery)]),
      };
    });
  });
  return [...groupBy(all, ({ step }) => step).values()];
}
