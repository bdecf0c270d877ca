import { Flag } from '../../../schemas/observation.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { directReplyTo } from '../../../rabbitmq/model/topology.js';
import { closeReason } from '../../core/close-reasons.js';
import { impossibleTag, type ConsumerSubscription } from '../../core/delivery-tags.js';
import { boundedMap } from '../../core/bounded.js';
import type { ChannelEnds } from './channel-ends.js';
import { Deliveries, type Effect } from './deliveries.js';
import { Publishes } from './publishes.js';
import { Content } from './wire/assembler.js';
import { type Frame, methodOf, ProtocolError } from './wire/frames.js';
import { readClose } from './wire/handshake.js';
import {
  ackOf,
  argumentsOf,
  cancelFrame,
  methodFrame,
  readRequest,
  type Request,
  settlingFrame,
} from './wire/method-frames.js';

const maxRequests = 10_000;
const maxTransactionSteps = 1_000_000;
const maxDeparted = 1000;
const unknownConsumer: ConsumerSubscription = { queue: '', noAck: false };

const grants = new Set<number>([
  Method.exchangeDeclareOk,
  Method.exchangeBindOk,
  Method.queueDeclareOk,
  Method.queueBindOk,
  Method.exchangeDeleteOk,
  Method.exchangeUnbindOk,
  Method.queueDeleteOk,
  Method.queueUnbindOk,
  Method.consumeOk,
  Method.getEmpty,
]);

/** One AMQP channel as it passes through. Whatever it has no reason to touch goes on byte for byte. */
export class ProxiedChannel {
  readonly #number: number;
  readonly #ends: ChannelEnds;
  readonly #publishes: Publishes;
  readonly #deliveries: Deliveries;
  /** The broker answers requests in order. */
  readonly #requests: Request[] = [];
  readonly #consumers = new Map<string, ConsumerSubscription>();
  /** Consumers that the client cancelled with no-wait. No cancel-ok says when their deliveries have stopped. */
  readonly #departed = boundedMap<ConsumerSubscription>(maxDeparted);
  /** Consumers that we asked the broker to cancel, each with whether the client wants to hear of it. */
  readonly #cancelled = new Map<string, boolean>();
  /** What the open transaction has done, and what each commit under way covers. Null stands for a commit of ours. */
  #transaction: Effect[] | undefined;
  readonly #commits: (Effect[] | null)[] = [];
  #lastQueue = '';
  #brokenBy: string | undefined;
  /** Why the broker closed it, if no fault of ours made it. */
  #closedFor: string | undefined;
  #hasTraffic = false;
  #isClosing = false;

  constructor(number: number, ends: ChannelEnds) {
    this.#number = number;
    this.#ends = ends;
    this.#publishes = new Publishes(number, ends);
    this.#deliveries = new Deliveries(number, ends, {
      onOwnAck: () => this.#commitOwnAck(),
      divert: (content, route) => this.#publishes.divert(content, route),
    });
  }

  fromClient(item: Frame | Content): void {
    const { client, toBroker } = this.#ends;
    if (item instanceof Content) {
      if (methodOf(item.method) !== Method.publish) throw new ProtocolError('only a broker delivers');
      const row = this.#publishes.publish(item, this.#transaction !== undefined);
      // Sent before the client heard of the close, and so lost to it.
      if (this.#isClosing && (this.#brokenBy ?? this.#closedFor) !== undefined)
        client.severed(this.#brokenBy ?? '', Flag.aftereffect, this.#closedFor);
      this.#hasTraffic = true;
      if (this.#transaction) {
        this.#apply({
          commit: () => client.follow(row, 'confirmed'),
          rollback: () => client.follow(row, 'refused'),
        });
      }
      return;
    }
    const method = methodOf(item);
    switch (method) {
      case Method.ack:
      case Method.nack:
      case Method.reject:
        // The broker ignores all but the close of a closing AMQP channel, and we have noted its deliveries as given back.
        if (this.#isClosing) break;
        return this.#deliveries.settle(method, item, (effect) => this.#apply(effect));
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
        if (fields.octet() & 1) this.#depart(tag);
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
    const { toClient } = this.#ends;
    if (item instanceof Content) {
      if (methodOf(item.method) === Method.return) return this.#publishes.returned(item);
      return this.#deliver(item);
    }
    const method = methodOf(item);
    if (method === Method.ack || method === Method.nack) return this.#publishes.confirm(method, item);
    if (grants.has(method)) {
      const isNamed = method === Method.queueDeclareOk || method === Method.consumeOk;
      this.#grant(this.#requests.shift(), isNamed ? argumentsOf(item).shortString() : '');
    } else if (method === Method.txCommitOk) {
      const effects = this.#commits.shift();
      if (effects === null) return;
      for (const effect of effects ?? []) effect.commit();
    } else if (method === Method.cancel || method === Method.cancelOk) {
      this.#release('heldDeliveries');
      const tag = argumentsOf(item).shortString();
      const isTold = this.#cancelled.get(tag);
      // Deliveries went on until now, after the client had stopped listening.
      if (method === Method.cancelOk && isTold === undefined) this.#leave([this.#consumers.get(tag)]);
      this.#consumers.delete(tag);
      if (this.#cancelled.delete(tag))
        return isTold ? toClient(cancelFrame(this.#number, tag, true)) : undefined;
    } else if (method === Method.channelClose) this.#closedByBroker(item);
    toClient(item);
  }

  /** Returns whether there was one. The client hears of it only when the broker has stopped delivering. */
  cancelConsumers(queue: string | null, isTold: boolean): boolean {
    const tags = [...this.#consumers].filter(
      ([, consumer]) => !this.#isClosing && (queue ?? consumer.queue) === consumer.queue,
    );
    for (const [tag] of tags) {
      this.#cancelled.set(tag, isTold);
      this.#ends.toBroker(cancelFrame(this.#number, tag, false));
    }
    return tags.length > 0;
  }

  /** Has the broker itself close the AMQP channel, so that both sides see a true error. */
  break(fault: string): void {
    if (this.#isClosing) return;
    this.#brokenBy = fault;
    this.#ends.toBroker(settlingFrame(this.#number, ackOf(impossibleTag)));
  }

  /** The broker has closed it, or its whole connection, for this reason. The caller notes the break. */
  closeFor(reason: string): void {
    this.#closedFor = reason;
    this.close(true, true);
  }

  /** `isOrderly`: the client lives on, and is told. `isSevered`: the caller notes the break itself. */
  close(isOrderly: boolean, isSevered = false): void {
    if (this.#isClosing) return;
    this.#isClosing = true;
    this.#release('heldPublishes');
    this.#release('heldDeliveries');
    this.#rollBack();
    this.#deliveries.giveBack('abandoned', isOrderly);
    if (isOrderly && !isSevered && this.#brokenBy === undefined)
      this.#leave([...this.#consumers.values(), ...this.#departed.values()]);
  }

  #closedByBroker(frame: Frame): void {
    const { client } = this.#ends;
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
    let departed: ConsumerSubscription | undefined;
    this.#deliveries.deliver(content, (tag) =>
      tag === undefined
        ? this.#grant(this.#requests.shift(), '')
        : (this.#consumers.get(tag) ?? (departed = this.#departed.get(tag)) ?? unknownConsumer),
    );
    if (departed) this.#leave([departed]);
  }

  #depart(tag: string): void {
    const consumer = this.#consumers.get(tag);
    if (!consumer) return;
    this.#consumers.delete(tag);
    this.#departed.set(tag, consumer);
    this.#leave([consumer]);
  }

  /** However politely an auto-ack consumer goes, its library drops what it had not yet handed over. A caller that leaves has had its answers. */
  #leave(consumers: (ConsumerSubscription | undefined)[]): void {
    if (consumers.some((consumer) => consumer?.noAck && consumer.queue !== directReplyTo))
      this.#ends.client.severed('', Flag.autoAck);
  }

  #request(request: Request | undefined): void {
    if (request?.nowait)
      this.#grant(request, (request.method === Method.consume ? request.consumerTag : request.queue) ?? '');
    else if (request && this.#requests.push(request) > maxRequests)
      throw new ProtocolError('too many requests await an answer');
  }

  /** `name` is the queue or the consumer tag that the broker's answer gave. */
  #grant(request: Request | undefined, name: string): ConsumerSubscription {
    if (!request) return unknownConsumer;
    const { client } = this.#ends;
    const { method, noAck = false } = request;
    if (method === Method.queueDeclare) this.#lastQueue = name;
    // AMQP: an empty queue name stands for the queue last declared on this channel.
    const queue = request.queue === '' ? this.#lastQueue : (request.queue ?? '');
    client.declared(method, { ...request, queue });
    if (method === Method.consume) this.#consumers.set(name, { queue, noAck });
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

  #apply(effect: Effect): void {
    if (!this.#transaction) effect.commit();
    else if (this.#transaction.push(effect) > maxTransactionSteps)
      throw new ProtocolError('a transaction is too long');
  }

  #rollBack(): void {
    for (const effect of this.#transaction?.splice(0) ?? []) effect.rollback();
  }

  /** Our ack of a dropped delivery frees prefetch only once committed. If the client has work open, its own commit will do. */
  #commitOwnAck(): void {
    if (this.#transaction?.length !== 0) return;
    this.#commits.push(null);
    this.#ends.toBroker(methodFrame(this.#number, Method.txCommit));
  }

  #release(which: 'heldPublishes' | 'heldDeliveries'): void {
    this.#ends[which].release(({ channel }) => channel === this.#number);
  }
}
