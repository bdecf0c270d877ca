import { nowMs } from '../../base/clock.js';
import { declarationOf, type MethodFields } from '../../rabbitmq/model/declarations.js';
import { Method } from '../../rabbitmq/model/methods.js';
import { Flag, observation, type Observation } from '../../schemas/observation.js';
import {
  type BrokerDelivery,
  DeliveryTags,
  requeueOf,
  takesOneAtATime,
  type ClientDelivery,
  settlementOf,
  type ConsumerSubscription,
} from '../core/delivery-tags.js';
import type { Hit } from '../faults/active.js';
import { isAllowedOnAutoAck, isAllowedOnGet, isBeforeStep } from '../faults/selection.js';
import { receivedAtMs } from '../faults/held-messages.js';
import { observeDelivery } from '../core/lineage.js';
import type { Delivered, RawChannel } from './amqplib-internals.js';
import { type HandlerContext, context, inThisContext, outsideHandlers, rememberDelivery } from './context.js';
import { TrackedDelivery, type Settlement } from './tracked-delivery.js';
import type { Publishing } from './publishing.js';
import type { Tap } from './tap.js';

/** Gives a message to the program. `message` is undefined if a fault withheld it, or its AMQP channel has closed. */
type HandOver = (message: Delivered | undefined, tracked?: TrackedDelivery) => void;

/** Observes declarations, deliveries, and every way in which a delivery ends. */
export class Consuming {
  readonly #tap: Tap;
  readonly #channel: RawChannel;
  readonly #send: RawChannel['sendImmediately'];
  readonly #subscriptions = new Map<string, ConsumerSubscription>();
  readonly #publishing: Publishing;
  /** Null stands for a delivery that we failed to observe. */
  readonly #tags: DeliveryTags<TrackedDelivery | null>;
  /** In AMQP, an empty queue name stands for the queue that was last declared on this channel. */
  #lastQueue = '';
  #prefetch: number | undefined;

  constructor(tap: Tap, publishing: Publishing) {
    const { channel } = tap;
    this.#tap = tap;
    this.#channel = channel;
    this.#send = channel.sendImmediately.bind(channel);
    this.#publishing = publishing;
    this.#tags = new DeliveryTags(() => tap.reporter.batcher.skip());
  }

  watch(): void {
    const tap = this.#tap;
    const channel = this.#channel;
    const { sendOrEnqueue, dispatchMessage, get, emit } = channel;

    channel.sendImmediately = (method, fields) => outsideHandlers(() => this.#sendMethod(method, fields));
    channel.sendOrEnqueue = (method, fields, reply) => {
      const answer = inThisContext(reply);
      sendOrEnqueue.call(channel, method, fields, (error, frame) => {
        if (!error && frame) tap.safely(() => this.#onReply(method, fields, frame.fields));
        // amqplib is about to forget the consumer, so held deliveries must reach its handler now.
        if (method === Method.cancel) tap.release('deliveries');
        return answer(error, frame);
      });
    };
    channel.dispatchMessage = (fields, message) => {
      const tag = fields.consumerTag ?? '';
      if (!message) {
        tap.release('deliveries');
        return dispatchMessage.call(channel, fields, message);
      }
      return this.#receive(
        message,
        this.#subscriptions.get(tag) ?? { queue: '', noAck: false },
        false,
        (own, tracked) => {
          const dispatch = (): unknown => own && dispatchMessage.call(channel, own.fields, own);
          if (tracked) runHandler(tracked, channel.consumers.get(tag), dispatch);
          else dispatch();
        },
      );
    };
    channel.get = (queue, options, callback) => this.#get(get.bind(channel), queue, options, callback);
    channel.emit = (event, ...args) => {
      if (event === 'close') {
        tap.closed();
        tap.reporter.consumingChannels.delete(this);
        this.#settle('abandoned', this.#tags.takeAll());
      }
      return emit.call(channel, event, ...args);
    };
  }

  #onReply(method: number, request: MethodFields, reply: MethodFields): void {
    if (method === Method.qos) this.#prefetch = request.prefetchCount;
    if (method === Method.queueDeclare) this.#lastQueue = reply.queue ?? '';
    const queue = request.queue === '' ? this.#lastQueue : (request.queue ?? '');
    const declaration = declarationOf(method, { ...request, queue });
    if (declaration) this.#tap.reporter.note(this.#tap.component, declaration);
    if (method !== Method.consume && method !== Method.get) return;

    const noAck = request.noAck ?? false;
    if (method === Method.consume) {
      for (const tag of this.#subscriptions.keys()) {
        if (!this.#channel.consumers.has(tag)) this.#subscriptions.delete(tag);
      }
      this.#subscriptions.set(reply.consumerTag ?? '', { queue, noAck, prefetch: this.#prefetch });
      // amqplib lists a new consumer only after this reply, and the heartbeat that announces it goes out before that.
      let newTag = reply.consumerTag;
      queueMicrotask(() => (newTag = undefined));
      const isListed = (tag: string): boolean => tag === newTag || this.#channel.consumers.has(tag);
      this.#tap.reporter.consumingChannels.set(this, {
        component: this.#tap.component,
        consumers: () => [...this.#subscriptions].flatMap(([tag, own]) => (isListed(tag) ? own : [])),
      });
    }
    const how = method === Method.get ? 'polls' : 'subscribes';
    this.#tap.reporter.consumes(this.#tap.component, queue, how, noAck ? Flag.autoAck : 0, this.#prefetch);
  }

  #sendMethod(method: number, fields: MethodFields): unknown {
    if (method === Method.channelClose) this.#tap.release('publishes', 'deliveries');
    if (method === Method.recover) this.#tap.release('deliveries');
    if (method !== Method.ack && method !== Method.nack && method !== Method.reject) {
      const result = this.#send(method, fields);
      if (method === Method.recover) this.#settle('requeued', this.#tags.takeAll());
      return result;
    }
    const { deliveryTag: tag = 0, multiple = false, requeue = false } = fields;
    const acknowledgement = { method, tag, multiple, requeue };
    const { deliveries, answers } = this.#tags.settle(acknowledgement);
    const kind = settlementOf(acknowledgement);
    if (kind === 'acked')
      for (const { item } of deliveries) if (item) this.#tap.killIfHit('ack', item.row, isBeforeStep);
    const frames = answers?.map((answer) => ({ ...fields, deliveryTag: answer.tag, multiple: false })) ?? [
      fields,
    ];
    const result = frames.map((own) => this.#send(method, own)).at(-1);
    this.#settle(kind, deliveries);
    return result;
  }

  #settle(kind: Settlement, deliveries: readonly ClientDelivery<TrackedDelivery | null>[]): void {
    const tap = this.#tap;
    tap.safely(() => {
      let firstHit: [Hit, Observation] | undefined;
      for (const { item: tracked } of deliveries) {
        const hit = tracked && kind === 'acked' && !firstHit ? tap.hit('ack', tracked.row) : undefined;
        tracked?.settle(kind, hit?.id);
        if (tracked && hit) firstHit = [hit, tracked.row];
      }
      if (firstHit) tap.finishHit(...firstHit);
    });
  }

  #receive(message: Delivered, subscription: ConsumerSubscription, isGet: boolean, handOver: HandOver): void {
    const { queue, noAck } = subscription;
    const tap = this.#tap;
    const { content, properties, fields } = message;
    const upstream: BrokerDelivery = { tag: fields.deliveryTag, isSettled: false };
    const offer = (own: Delivered, tracked: TrackedDelivery | undefined): void => {
      own.fields.deliveryTag = this.#tags.offer(upstream, noAck ? undefined : (tracked ?? null));
      handOver(own, tracked);
    };
    const seen = tap.safely(() => {
      const incoming = { content, properties, exchange: fields.exchange, routingKey: fields.routingKey };
      tap.reporter.noteExpiries(tap.component, properties);
      const row = observeDelivery(tap.observationContext(), incoming, queue);
      row.flags |= (fields.redelivered ? Flag.redelivered : 0) | (noAck ? Flag.autoAck : 0);
      const hit =
        tap.hitAndMark('deliver', row, isGet ? isAllowedOnGet : undefined, incoming) ??
        (noAck ? tap.hitAndMark('ack', row, isAllowedOnAutoAck) : undefined);
      return { row, hit };
    });
    if (!seen) return offer(message, undefined);

    const { row, hit } = seen;
    if (hit?.copies === 0) {
      tap.safely(() => this.#withhold(message, row, hit));
      return handOver(undefined);
    }
    if (hit?.copies === 2 || hit?.hold) this.#tags.diverge();
    if (hit && !hit.afterwards) tap.safely(() => tap.finishHit(hit, row));
    if (hit?.body) message.content = hit.body;
    // The copy is made before the first delivery, since the program may change the message that it is given.
    const copy = hit?.copies === 2 ? copyOf(message) : undefined;
    const pass = (own: Delivered, timeMs?: number): void =>
      tap.isClosed
        ? handOver(undefined)
        : offer(
            own,
            tap.safely(() => this.#record(own, row, hit, timeMs)),
          );
    tap.pass('deliveries', row, content.length, hit, () => {
      const waits = copy && takesOneAtATime(subscription);
      if (waits)
        upstream.offerCopy = () => this.#passAfterSettling(copy, upstream, () => pass(copy, nowMs()));
      pass(message);
      if (copy && !waits) pass(copy);
    });
  }

  /** Passes a copy on once the program's call to settle the first has returned. */
  #passAfterSettling({ fields }: Delivered, upstream: BrokerDelivery, pass: () => void): true {
    outsideHandlers(() =>
      setImmediate(() => {
        if (this.#channel.consumers.has(fields.consumerTag ?? '')) return pass();
        const { method, tag: deliveryTag, requeue } = requeueOf(upstream);
        if (!this.#tap.isClosed) this.#tap.safely(() => this.#send(method, { deliveryTag, requeue }));
      }),
    );
    return true;
  }

  #record(message: Delivered, seen: Observation, hit: Hit | undefined, timeMs?: number): TrackedDelivery {
    const { batcher } = this.#tap.reporter;
    const row = hit ? observation({ ...seen, timeMs: timeMs ?? receivedAtMs(seen, hit, nowMs()) }) : seen;
    row.subject = batcher.next;
    batcher.add(row);
    if (hit?.afterwards) this.#tap.finishHit(hit, row);
    rememberDelivery(message, row);
    return new TrackedDelivery(row, batcher);
  }

  /** Keeps a message from the program, and acks it so that the broker treats it as handled. */
  #withhold(message: Delivered, row: Observation, hit: Hit): void {
    const tracked = this.#record(message, row, hit);
    if (hit.divertTo) this.#publishing.divert(message, hit.divertTo);
    if (!(row.flags & Flag.autoAck)) {
      this.#send(Method.ack, { deliveryTag: message.fields.deliveryTag, multiple: false });
      tracked.settle('acked');
    }
    tracked.workEnded({ threw: false, waited: false, timeMs: nowMs() });
  }

  /** Observes a basic.get. If a fault withholds the message, it asks the broker for the next one. */
  #get(
    get: RawChannel['get'],
    queue: string,
    options: { noAck?: boolean } | undefined,
    callback: unknown,
  ): unknown {
    const subscription = { queue: queue || this.#lastQueue, noAck: Boolean(options?.noAck) };
    const asksAgain = (message: Delivered | undefined): boolean => !message && !this.#tap.isClosed;

    if (typeof callback === 'function') {
      const answer = callback as (error: unknown, message?: Delivered | false) => unknown;
      const onReply = (error: unknown, message?: Delivered | false): unknown =>
        message
          ? this.#receive(message, subscription, true, (own, tracked) => {
              if (asksAgain(own)) get(queue, options, onReply);
              else if (tracked) runHandler(tracked, answer, () => answer(error, own));
              else answer(error, own ?? false);
            })
          : answer(error, message);
      return get(queue, options, onReply);
    }

    // The code after `await channel.get()` runs in the caller's context, which is filled in when the message comes.
    const caller = context.getStore();
    const outer = caller?.isPolled ? { parents: caller.parents } : caller;
    const continuation: HandlerContext = { parents: [], ...outer, isPolled: true };
    context.enterWith(continuation);
    const fetch = (): unknown => {
      const reply = get(queue, options);
      if (!(reply instanceof Promise)) return reply;
      return reply.then(
        (message: Delivered | false) =>
          message &&
          outsideHandlers(
            () =>
              new Promise((resolve) => {
                this.#receive(message, subscription, true, (own, tracked) => {
                  if (tracked) {
                    // A basic.get has no handler, so its work is whatever the caller starts from here on.
                    const owner = tracked.startWork();
                    Object.assign(continuation, { parents: [tracked.row], stated: false, owner });
                    owner.run(undefined, () => {});
                  }
                  resolve(asksAgain(own) ? fetch() : (own ?? false));
                });
              }),
          ),
      );
    };
    return fetch();
  }
}

const copyOf = ({ content, fields, properties }: Delivered): Delivered => ({
  content: Buffer.from(content),
  fields: { ...fields },
  properties: { ...properties, headers: properties.headers && { ...properties.headers } },
});

function runHandler(tracked: TrackedDelivery, handler: unknown, call: () => unknown): unknown {
  const owner = outsideHandlers(() => tracked.startWork());
  return context.run({ parents: [tracked.row], owner }, () => owner.run(handler, call));
}
