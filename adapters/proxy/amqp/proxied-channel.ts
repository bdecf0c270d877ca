import { Flag } from '../../../schemas/observation.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { directReplyTo } from '../../../rabbitmq/model/topology.js';
import { closeReason } from '../../core/close-reasons.js';
import { impossibleTag, type ConsumerSubscription } from '../../core/delivery-tags.js';
import { lruMap } from '../../../base/lru.js';
import type { ChannelContext } from './channel-context.js';
import { Deliveries, type TransactionStep } from './deliveries.js';
import { Publishes } from './publishes.js';
import { Content } from './wire/assembler.js';
import { type Frame, ProtocolError } from './wire/frames.js';
import { readClose } from './wire/handshake.js';
import {
  ackOf,
  argumentsOf,
  cancelFrame,
  methodFrame,
  readRequest,
  replyMethods,
  type Request,
  acknowledgementFrame,
} from './wire/method-frames.js';

const maxRequests = 10_000;
const maxTransactionSteps = 1_000_000;
const maxNoWaitCancels = 1000;
const unknownConsumer: ConsumerSubscription = { queue: '', noAck: false };

/**
 * One AMQP channel as it passes through the proxy. It follows declarations, consumers and transactions, and hands
 * messages to `Publishes` and `Deliveries`. Any frame that it has no reason to change is forwarded byte for byte.
 */
export class ProxiedChannel {
  readonly #number: number;
  readonly #context: ChannelContext;
  readonly #publishes: Publishes;
  readonly #deliveries: Deliveries;
  /** The requests that await a reply. The broker answers them in order. */
  readonly #requests: Request[] = [];
  readonly #consumers = new Map<string, ConsumerSubscription>();
  /** Consumers that the client cancelled with no-wait. No cancel-ok says when their deliveries have stopped. */
  readonly #cancelledWithNoWait = lruMap<string, ConsumerSubscription>(maxNoWaitCancels);
  /** Consumers that we asked the broker to cancel, each with whether the client wants to hear of it. */
  readonly #cancelledByFault = new Map<string, boolean>();
  /** The steps of the open transaction, or undefined if the AMQP channel is not transactional. */
  #transaction: TransactionStep[] | undefined;
  /** The steps of each commit that awaits its commit-ok. Null stands for a commit that the proxy sent itself. */
  readonly #commits: (TransactionStep[] | null)[] = [];
  #lastQueue = '';
  /** The id of the fault that made the broker close this AMQP channel. */
  #brokenBy: string | undefined;
  /** The broker's reason for closing this AMQP channel, if no fault caused that. */
  #closedFor: string | undefined;
  #hasTraffic = false;
  #isClosing = false;

  constructor(number: number, context: ChannelContext) {
    this.#number = number;
    this.#context = context;
    this.#publishes = new Publishes(number, context);
    this.#deliveries = new Deliveries(number, context, {
      onOwnAck: () => this.#commitOwnAck(),
      divert: (content, route) => this.#publishes.divert(content, route),
    });
  }

  fromClient(item: Frame | Content): void {
    const { client, toBroker } = this.#context;
    if (item instanceof Content) {
      if (item.method.method !== Method.publish) throw new ProtocolError('only a broker delivers');
      const row = this.#publishes.publish(item, this.#transaction !== undefined);
      // The client sent this before it heard of the close, and the broker will discard it.
      if (this.#isClosing && (this.#brokenBy ?? this.#closedFor) !== undefined)
        client.severed(this.#brokenBy ?? '', Flag.aftereffect, this.#closedFor);
      this.#hasTraffic = true;
      if (this.#transaction) {
        this.#addToTransaction({
          commit: () => client.recordFollowUp(row, 'confirmed'),
          rollback: () => client.recordFollowUp(row, 'refused'),
        });
      }
      return;
    }
    const { method } = item;
    switch (method) {
      case Method.ack:
      case Method.nack:
      case Method.reject:
        // The broker ignores acks on a closing AMQP channel, and we have already recorded its deliveries as abandoned.
        if (this.#isClosing) break;
        return this.#deliveries.settle(
          method,
          item,
          this.#transaction && ((step) => this.#addToTransaction(step)),
        );
      case Method.confirmSelect:
        this.#release('heldPublishes');
        this.#publishes.selectConfirms();
        break;
      case Method.txSelect:
        this.#transaction ??= [];
        break;
      case Method.txCommit:
        this.#release('heldPublishes');
        if (this.#commits.push(this.#transaction?.splice(0) ?? []) > maxRequests)
          throw new ProtocolError('too many commits await an answer');
        break;
      case Method.txRollback:
        this.#release('heldPublishes');
        this.#rollBack();
        break;
      case Method.recover:
      case Method.recoverAsync:
        this.#release('heldDeliveries');
        this.#deliveries.giveBack('requeued', true);
        break;
      case Method.qos: {
        const fields = argumentsOf(item);
        fields.long();
        client.prefetch = fields.short();
        break;
      }
      case Method.cancel: {
        const fields = argumentsOf(item);
        const tag = fields.shortString();
        if (fields.octet() & 1) this.#cancelWithNoWait(tag);
        break;
      }
      case Method.channelClose:
        this.close(true);
        break;
      default:
        this.#request(readRequest(method, item));
    }
    toBroker(item);
  }

  fromBroker(item: Frame | Content): void {
    const { toClient } = this.#context;
    if (item instanceof Content) {
      if (item.method.method === Method.return) return this.#publishes.returned(item);
      return this.#deliver(item);
    }
    const { method } = item;
    if (method === Method.ack || method === Method.nack) return this.#publishes.confirm(method, item);
    if (replyMethods.has(method)) {
      const isNamed = method === Method.queueDeclareOk || method === Method.consumeOk;
      this.#onAccepted(this.#requests.shift(), isNamed ? argumentsOf(item).shortString() : '');
    } else if (method === Method.txCommitOk) {
      const steps = this.#commits.shift();
      if (steps === null) return;
      for (const step of steps ?? []) step.commit();
    } else if (method === Method.cancel || method === Method.cancelOk) {
      this.#release('heldDeliveries');
      const tag = argumentsOf(item).shortString();
      const shouldNotify = this.#cancelledByFault.get(tag);
      // The client cancelled this consumer itself, but the broker may have been delivering to it until now.
      if (method === Method.cancelOk && shouldNotify === undefined)
        this.#noteConsumersGone([this.#consumers.get(tag)]);
      this.#consumers.delete(tag);
      if (this.#cancelledByFault.delete(tag))
        return shouldNotify ? toClient(cancelFrame(this.#number, tag, true)) : undefined;
    } else if (method === Method.channelClose) this.#closedByBroker(item);
    toClient(item);
  }

  /**
   * Asks the broker to cancel the consumers of a queue, or of all queues, and returns whether there were any. The
   * client is told only when the broker has stopped delivering.
   */
  cancelConsumers(queue: string | null, shouldNotify: boolean): boolean {
    const tags = [...this.#consumers].filter(
      ([, consumer]) => !this.#isClosing && (queue ?? consumer.queue) === consumer.queue,
    );
    for (const [tag] of tags) {
      this.#cancelledByFault.set(tag, shouldNotify);
      this.#context.toBroker(cancelFrame(this.#number, tag, false));
    }
    return tags.length > 0;
  }

  /**
   * Makes the broker close the AMQP channel, by acking a tag that does not exist, so that both sides see a real error.
   */
  break(fault: string): void {
    if (this.#isClosing) return;
    this.#brokenBy = fault;
    this.#context.toBroker(acknowledgementFrame(this.#number, ackOf(impossibleTag)));
  }

  /** Called when the broker has closed this AMQP channel or its connection. The caller records the close. */
  closeFor(reason: string): void {
    this.#closedFor = reason;
    this.close(true, true);
  }

  /**
   * Releases held messages, and records that the open transaction and the unsettled deliveries are given up.
   *
   * @param isOrderly Whether the client is still alive and learns of the close.
   * @param isSevered Whether the caller records the close itself.
   */
  close(isOrderly: boolean, isSevered = false): void {
    if (this.#isClosing) return;
    this.#isClosing = true;
    this.#context.client.reporter.consumingChannels.delete(this);
    this.#release('heldPublishes');
    this.#release('heldDeliveries');
    this.#rollBack();
    this.#deliveries.giveBack('abandoned', isOrderly);
    if (isOrderly && !isSevered && this.#brokenBy === undefined)
      this.#noteConsumersGone([...this.#consumers.values(), ...this.#cancelledWithNoWait.values()]);
  }

  #closedByBroker(frame: Frame): void {
    const { client } = this.#context;
    if (this.#brokenBy !== undefined) {
      this.close(true);
      return client.severed(this.#brokenBy);
    }
    // A passive declare asks whether something exists, and the broker says no by closing the AMQP channel.
    if (this.#requests[0]?.passive && !this.#hasTraffic && this.#consumers.size === 0)
      return this.close(true);
    const reason = closeReason('AMQP channel', ...readClose(frame));
    this.closeFor(reason);
    client.severed('', 0, reason);
  }

  #deliver(content: Content): void {
    this.#hasTraffic = true;
    let cancelled: ConsumerSubscription | undefined;
    this.#deliveries.deliver(content, (tag) =>
      tag === undefined
        ? this.#onAccepted(this.#requests.shift(), '')
        : (this.#consumers.get(tag) ?? (cancelled = this.#cancelledWithNoWait.get(tag)) ?? unknownConsumer),
    );
    if (cancelled) this.#noteConsumersGone([cancelled]);
  }

  #cancelWithNoWait(tag: string): void {
    const consumer = this.#consumers.get(tag);
    if (!consumer) return;
    this.#consumers.delete(tag);
    this.#cancelledWithNoWait.set(tag, consumer);
    this.#noteConsumersGone([consumer]);
  }

  /**
   * Records that messages may have been lost if any of these consumers used auto-ack. Even after a clean cancel, a
   * client library drops the messages that it has not yet handed to the program. Consumers of direct replies are left
   * out, since a caller that leaves has had its answers.
   */
  #noteConsumersGone(consumers: (ConsumerSubscription | undefined)[]): void {
    if (consumers.some((consumer) => consumer?.noAck && consumer.queue !== directReplyTo))
      this.#context.client.severed('', Flag.autoAck);
  }

  #request(request: Request | undefined): void {
    if (request?.nowait)
      this.#onAccepted(
        request,
        (request.method === Method.consume ? request.consumerTag : request.queue) ?? '',
      );
    else if (request && this.#requests.push(request) > maxRequests)
      throw new ProtocolError('too many requests await an answer');
  }

  /** Records a request that the broker has accepted. `name` is the queue's name or the consumer tag in its reply. */
  #onAccepted(request: Request | undefined, name: string): ConsumerSubscription {
    if (!request) return unknownConsumer;
    const { client } = this.#context;
    const { method, noAck = false } = request;
    if (method === Method.queueDeclare) this.#lastQueue = name;
    // In AMQP, an empty queue name stands for the queue that was last declared on this channel.
    const queue = request.queue === '' ? this.#lastQueue : (request.queue ?? '');
    client.declared(method, { ...request, queue });
    if (method === Method.consume) this.#consumers.set(name, { queue, noAck, prefetch: client.prefetch });
    if (method === Method.consume && !this.#isClosing)
      client.reporter.consumingChannels.set(this, {
        component: client.component,
        consumers: () => [...this.#consumers.values()],
        isStalled: this.#context.isStalled,
      });
    if (method === Method.consume || method === Method.get)
      client.reporter.consumes(
        client.component,
        queue,
        method === Method.get ? 'polls' : 'subscribes',
        noAck ? Flag.autoAck | Flag.wire : Flag.wire,
        client.prefetch,
      );
    return { queue, noAck };
  }

  #addToTransaction(step: TransactionStep): void {
    if ((this.#transaction?.push(step) ?? 0) > maxTransactionSteps)
      throw new ProtocolError('a transaction is too long');
  }

  #rollBack(): void {
    for (const step of this.#transaction?.splice(0) ?? []) step.rollback();
  }

  /**
   * In a transaction, our ack of a dropped delivery frees the prefetch only when it is committed. We commit it
   * ourselves unless the client has uncommitted steps, in which case the client's own commit will cover it.
   */
  #commitOwnAck(): void {
    if (this.#transaction?.length !== 0) return;
    this.#commits.push(null);
    this.#context.toBroker(methodFrame(this.#number, Method.txCommit));
  }

  #release(which: 'heldPublishes' | 'heldDeliveries'): void {
    this.#context[which].release(({ channel }) => channel === this.#number);
  }
}
