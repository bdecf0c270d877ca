import { quoted } from '../../base/text.js';
import { broken, type StopFinding, open } from './finding.js';
import { causes, doubts } from '../outcome.js';
import type { JudgingContext } from '../context/judging-context.js';

/** A finding about a message that may be in `queue`. */
export interface Whereabouts extends StopFinding {
  queue: string;
}

export const queued = open(doubts.queued);

export const shovelled = (link: string, source: string): StopFinding =>
  open(doubts.shovel, `The ${link} takes messages from ${source}, and EventSim cannot follow it.`);

export const underUnseenPolicy = (what: string): StopFinding =>
  open(doubts.unseenPolicy, `${what} A policy may pass it on from there, and AMQP does not show policies.`);

/**
 * Looks for a message in the queue that it was put in, and then along the dead-letter routes. Undefined if all are
 * empty.
 */
export function locate(
  context: JudgingContext,
  queue: string,
  routingKey: string,
  visited = new Set<string>(),
): Whereabouts | undefined {
  if (visited.has(queue)) return undefined;
  visited.add(queue);
  const here = findIn(context, queue);
  return here ? { ...here, queue } : locateDeadLetter(context, queue, routingKey, visited);
}

export function locateDeadLetter(
  context: JudgingContext,
  queue: string,
  routingKey: string,
  visited = new Set<string>(),
): Whereabouts | undefined {
  const route = context.ledger.topology.deadLetterRoute(queue, routingKey);
  if (!route) return undefined;
  const found = context
    .queuesOf(route)
    .flatMap((next) => locate(context, next, route.routingKey, visited) ?? []);
  return found.find(({ state }) => state === 'open') ?? found[0];
}

/** What it would mean for an undelivered message to be in this queue. Undefined if the queue is known to be empty. */
export function findIn(context: JudgingContext, queue: string): StopFinding | undefined {
  const { topology } = context.ledger;
  const state = context.system.queues?.get(queue);
  const name = quoted(queue);
  const link = context.linkFrom('queue', queue);
  const isUnread = topology.consumersOf(queue).length === 0;
  if (link !== undefined && (isUnread || state?.depth !== 0)) return shovelled(link, `the queue ${name}`);
  if (context.isErrorQueue(queue) && (!state || state.depth > 0))
    return broken(causes.parked, `It was put in the error queue ${name}.`);
  if (!state || context.busyQueues.has(queue)) return queued;
  // A consumer with `adapter: none` is known to be there, and has taken what is no longer in its queue.
  if (state.consumers > 0 && isUnread && !context.system.final?.unobserved.length)
    return open(doubts.unobserved);
  if (state.depth === 0) return undefined;
  if (state.consumers > 0) return queued;
  if (context.isDelayQueue(queue))
    return open(doubts.delayed, `The delay queue ${name} held messages when it was last read.`);
  const detail = `It lies in the queue ${name}, which nobody reads.`;
  return isUnread && context.mayHaveUnseenPolicy(queue)
    ? underUnseenPolicy(detail)
    : broken(causes.noConsumer, detail);
}

/**
 * What became of a message in a stream that this reader has not handled. A stream keeps what has been read, and the
 * broker counts none of its consumers, so only the reader shows whether more is to come.
 */
export function findInStream(context: JudgingContext, stream: string, reader: string): StopFinding {
  const { ledger, system } = context;
  const alive = [...ledger.incarnations.values()].filter(
    (incarnation) => incarnation.components.has(reader) && context.isAlive(incarnation),
  );
  if (!system.queues || context.busyQueues.has(stream) || alive.some(({ inFlight }) => inFlight > 0))
    return queued;
  const name = quoted(stream);
  if (alive.length === 0)
    return broken(causes.noConsumer, `It lies in the stream ${name}, and its reader is gone.`);
  const offsets = ledger.topology.offsetsOf(stream).join(' or ') || 'next';
  return broken(
    causes.skippedOffset,
    `It is in the stream ${name}, but ${reader} began to read at a later offset (x-stream-offset: ${offsets}).`,
  );
}
