import { readEnvelope } from '../../rabbitmq/model/envelope.js';
import { quoted } from '../../base/text.js';
import { lostWithClassicQueue } from './at-failed-node.js';
import { broken, type StopFinding, routeInWords } from './finding.js';
import { causes } from '../outcome.js';
import { type Delivery, has, type Publish, startOf } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';

const clockErrorMs = 1000;

/** A way out of a queue other than a delivery. `words` is the start of the sentence that describes it. */
export interface QueueExit {
  cause: string;
  words: string;
}

/** Explains how the broker came to drop one message, from the settings of the queues on its way. */
export class QueueExits {
  readonly #context: JudgingContext;
  readonly #step: Publish | Delivery;
  readonly #deliveries: readonly Delivery[];

  /** `step` is the last that was seen of the message, and `deliveries` are its deliveries from any queue. */
  constructor(context: JudgingContext, step: Publish | Delivery, deliveries: readonly Delivery[]) {
    this.#context = context;
    this.#step = step;
    this.#deliveries = deliveries;
  }

  /**
   * Finds an injected fault at the broker that could have removed the message. For a restart, it says why the message
   * did not survive.
   */
  disruptionIn(queue: string): StopFinding | undefined {
    const cause = this.#context.disruptionOf(queue, startOf(this.#step));
    if (cause === undefined) return lostWithClassicQueue(this.#step, queue, this.#context);
    const { isTransient, isTemporary, type = 'classic' } = this.#context.ledger.topology.settingsOf(queue);
    const name = quoted(queue);
    if (cause !== 'restartBroker') return broken(cause, `The fault acted on the queue ${name}.`);
    if (isTransient || isTemporary) {
      const sort = isTransient ? 'transient' : 'exclusive or auto-delete';
      return broken(cause, `The queue ${name} is ${sort}, so it did not outlive the restart of the broker.`);
    }
    // Quorum queues and streams write every message to disk.
    if (type === 'classic' && has(this.#step, 'transient'))
      return broken(
        cause,
        `It was sent as a transient message, which the queue ${name} does not keep over a restart.`,
      );
    return broken(cause, `It was sent to the queue ${name} before the broker restarted.`);
  }

  /** Finds that the queue was deleted or expired, and took the message with it. */
  endOfQueue(queue: string): StopFinding | undefined {
    const { ledger, system } = this.#context;
    const isGone = system.queues?.get(queue)?.exists === false;
    const deletedAtMs = ledger.topology.deletedAtMs(queue);
    if (deletedAtMs !== undefined && (isGone || deletedAtMs >= startOf(this.#step)))
      return broken(causes.queueDeleted, `The application deleted the queue ${quoted(queue)}.`);
    const { expiresMs } = ledger.topology.settingsOf(queue);
    // A queue that exists now may have expired earlier, and been declared again.
    if (expiresMs === undefined || !(isGone || (this.#wasUnread(queue) && this.#mayHaveWaited(expiresMs))))
      return undefined;
    return broken(
      causes.queueExpired,
      `The queue ${quoted(queue)} has an x-expires of ${expiresMs} ms. The broker deletes it, with its messages, when ` +
        'it has had no consumer and no declaration for that long. Publishing to it does not count as use.',
    );
  }

  /** How the message can have left this queue without a delivery. What `x-death` says comes first. */
  exitFrom(queue: string, isFirstQueue = true): QueueExit | undefined {
    const { ttlMs, maxLength, maxBytes, overflow = '' } = this.#context.ledger.topology.settingsOf(queue);
    const step = this.#step;
    // The broker takes the expiration off a message when it dead-letters it.
    const ownTtlMs = isFirstQueue && step.type === 'publish' ? readEnvelope(step.envelope).ttlMs : undefined;
    const leastMs = Math.min(ttlMs ?? Infinity, ownTtlMs ?? Infinity);
    const name = quoted(queue);
    const by = leastMs === ownTtlMs ? 'its own expiration' : "the queue's message TTL";
    const expired = {
      cause: causes.expired,
      words: `It expired in the queue ${name}${leastMs < Infinity ? ` after ${leastMs} ms, by ${by}` : ''}`,
    };
    const limit = maxLength === undefined ? maxBytes && `${maxBytes} bytes` : `${maxLength} messages`;
    const pushedOut = {
      cause: causes.overflow,
      words: `It overflowed from the queue ${name}${limit ? `, which holds at most ${limit}` : ''}`,
    };
    if (this.#deliveries.some((delivery) => has(delivery, 'expired'))) return expired;
    if (this.#deliveries.some((delivery) => has(delivery, 'overflowed'))) return pushedOut;
    // A `reject-publish` queue nacks what it has no room for. So a message that was confirmed or delivered did not
    // overflow.
    const wasTaken = step.type === 'delivery' || step.confirmed;
    const mayOverflow =
      (maxBytes !== undefined || (maxLength ?? Infinity) < this.#observations) &&
      !(overflow.startsWith('reject-publish') && wasTaken);
    const sinceMs = step.type === 'publish' ? startOf(step) - clockErrorMs : undefined;
    if (!this.#mayHaveWaited(leastMs, sinceMs)) return mayOverflow ? pushedOut : undefined;
    return mayOverflow ? { ...expired, words: `${expired.words}, unless it overflowed first` } : expired;
  }

  /** Why a message that was put in this queue is in none of the queues ahead. Undefined if no setting accounts for it. */
  from(queue: string, routingKey: string, visited = new Set<string>()): StopFinding | undefined {
    if (visited.has(queue)) return undefined;
    const exit = this.exitFrom(queue, visited.size === 0);
    visited.add(queue);
    const end = this.endOfQueue(queue);
    const isThere = this.#context.system.queues?.get(queue)?.exists !== false;
    const passesOn = this.#context.isDelayQueue(queue);
    if (!exit || !isThere || end?.cause === causes.queueDeleted) return end;
    const after = this.after(exit, queue, routingKey, visited);
    // Messages are meant to expire in a delay queue, so the expiry is a cause only if the way on from there is broken.
    if (passesOn && after.isOrdinary) return end;
    return after.finding;
  }

  /**
   * Follows a message that left a queue by this exit. `isOrdinary` is true if it was dead-lettered to a queue that
   * exists, and whose settings explain no further loss.
   */
  after(
    { cause, words }: QueueExit,
    queue: string,
    routingKey: string,
    visited = new Set([queue]),
  ): { finding: StopFinding; isOrdinary: boolean } {
    const context = this.#context;
    const { topology } = context.ledger;
    const lost = (finding: StopFinding): ReturnType<QueueExits['after']> => ({ finding, isOrdinary: false });
    const route = topology.deadLetterRoute(queue, routingKey);
    if (!route) return lost(broken(cause, `${words}, and was dropped.`));
    if (topology.isMissing(route.exchange)) {
      const detail = `${words}, and was dropped: its dead-letter exchange ${quoted(route.exchange)} does not exist.`;
      return lost(broken(causes.noDeadLetterExchange, detail));
    }
    const next = context.queuesOf(route);
    const isRead = this.#deliveries.some(
      (delivery) => next.includes(delivery.queue) && !visited.has(delivery.queue),
    );
    const [later] = (isRead ? [] : next).flatMap((name) => this.from(name, route.routingKey, visited) ?? []);
    if (later) return lost(later);
    const there = next.filter((name) => context.system.queues?.get(name)?.exists !== false);
    const sent = `${words}, and was dead-lettered to ${routeInWords(route)}`;
    if (there.length === 0)
      return lost(
        broken(cause, `${sent}, which ${route.exchange === '' ? 'does not exist' : 'no binding matches'}.`),
      );
    return { finding: broken(cause, `${sent}.`), isOrdinary: true };
  }

  /**
   * The number of all observations. No queue can have held more messages than that, so a higher limit was never
   * reached.
   */
  get #observations(): number {
    return [...this.#context.ledger.incarnations.values()].reduce((sum, { total }) => sum + total, 0);
  }

  #mayHaveWaited(durationMs: number, sinceMs = this.#context.ledger.firstTrafficMs): boolean {
    return durationMs < Infinity && (this.#context.system.atMs ?? Infinity) - sinceMs >= durationMs;
  }

  /** Whether there can have been a time when the queue had no consumer. */
  #wasUnread(queue: string): boolean {
    const { topology, incarnations } = this.#context.ledger;
    const consumers = topology.consumersOf(queue);
    return (
      consumers.length === 0 ||
      [...incarnations.values()].some(
        ({ components, ending, severs }) =>
          consumers.some((name) => components.has(name)) && (ending !== undefined || severs.size > 0),
      )
    );
  }
}
