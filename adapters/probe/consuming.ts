import { nowMs } from '../../runtime/clock.js';
import { Flag, observation } from '../../schemas/observation.js';
import { declarationOf, type MethodFields } from '../../schemas/declarations.js';
import type { Hit } from '../faults/active.js';
import { observeDelivery } from '../lineage.js';
import { Method } from '../../schemas/methods.js';
import { Outstanding } from '../outstanding.js';
import type { Delivered, RawChannel } from './amqplib-internals.js';
import { type Context, context, inThisContext, outsideHandlers, rememberDelivery } from './context.js';
import { Handled, type Settlement } from './handled.js';
import type { Tap } from './tap.js';

interface Subscription {
  queue: string;
  noAck: boolean;
}

/** Observes declarations, deliveries, and every way in which a delivery ends. */
export class Consuming {
  readonly #tap: Tap;
  readonly #channel: RawChannel;
  readonly #send: RawChannel['sendImmediately'];
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #unsettled: Outstanding<Handled>;
  /** AMQP: an empty queue name stands for the queue last declared on this channel. */
  #lastQueue = '';

  constructor(tap: Tap) {
    const { channel } = tap;
    this.#tap = tap;
    this.#channel = channel;
    this.#send = channel.sendImmediately.bind(channel);
    this.#unsettled = new Outstanding(() => tap.reporter.batcher.skip());
  }

  watch(): void {
    const tap = this.#tap;
    const channel = this.#channel;
    const { sendOrEnqueue, dispatchMessage, get, emit } = channel;

    channel.sendImmediately = (method, fields) => {
      const result = outsideHandlers(() => this.#send(method, fields));
      tap.safely(() => this.#sent(method, fields));
      return result;
    };
    channel.sendOrEnqueue = (method, fields, reply) => {
      const answer = inThisContext(reply);
      sendOrEnqueue.call(channel, method, fields, (error, frame) => {
        if (!error && frame) tap.safely(() => this.#granted(method, fields, frame.fields));
        return answer(error, frame);
      });
    };
    channel.dispatchMessage = (fields, message) => {
      const tag = fields.consumerTag ?? '';
      const dispatch = (): unknown => dispatchMessage.call(channel, fields, message);
      const subscription = this.#subscriptions.get(tag) ?? { queue: '', noAck: false };
      const handled = message && tap.safely(() => this.#take(message, subscription));
      if (handled === 'withheld') return undefined;
      return handled ? runHandler(handled, channel.consumers.get(tag), dispatch) : dispatch();
    };
    channel.get = (queue, options, callback) => this.#get(get.bind(channel), queue, options, callback);
    channel.emit = (event, ...args) => {
      if (event === 'error') tap.safely(() => tap.reporter.note(tap.component, { kind: 'severed' }));
      if (event === 'close') tap.safely(() => this.#settle('abandoned', 0, true));
      return emit.call(channel, event, ...args);
    };
  }

  #granted(method: number, request: MethodFields, reply: MethodFields): void {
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
      this.#subscriptions.set(reply.consumerTag ?? '', { queue, noAck });
    }
    this.#tap.reporter.consumes(this.#tap.component, queue, noAck ? Flag.autoAck : 0);
  }

  #sent(method: number, { deliveryTag = 0, multiple = false, requeue }: MethodFields): void {
    if (method === Method.ack) this.#settle('acked', deliveryTag, multiple);
    else if (method === Method.recover) this.#settle('requeued', 0, true);
    else if (method === Method.nack || method === Method.reject) {
      this.#settle(requeue ? 'requeued' : 'rejected', deliveryTag, multiple);
    }
  }

  #settle(kind: Settlement, tag: number, multiple: boolean): void {
    let hit: Hit | undefined;
    for (const handled of this.#unsettled.take(tag, multiple)) {
      const own = kind === 'acked' && !hit ? this.#tap.hit('ack', handled.row) : undefined;
      handled.settle(kind, own?.id);
      hit ??= own;
    }
    this.#tap.conclude(hit);
  }

  #take(message: Delivered, { queue, noAck }: Subscription): Handled | 'withheld' {
    const tap = this.#tap;
    const { content, properties, fields } = message;
    const { exchange, routingKey, deliveryTag } = fields;
    const row = observeDelivery(tap.observer(), { content, properties, exchange, routingKey }, queue);
    row.flags |= (fields.redelivered ? Flag.redelivered : 0) | (noAck ? Flag.autoAck : 0);
    // With auto-ack, the delivery is its own ack.
    const hit = tap.expose('deliver', row) ?? (noAck ? tap.expose('ack', row) : undefined);
    tap.reporter.batcher.add(observation(row));

    const handled = new Handled(row, tap.reporter.batcher);
    tap.conclude(hit);
    if (hit?.copies === 0) {
      // The broker forgets a dropped message, as if it had been handled.
      if (!noAck) {
        this.#send(Method.ack, { deliveryTag, multiple: false });
        handled.settle('acked');
      }
      handled.workedOff(atOnce());
      return 'withheld';
    }
    if (!noAck) this.#unsettled.add(deliveryTag, handled);
    rememberDelivery(message, row);
    return handled;
  }

  #get(
    get: RawChannel['get'],
    queue: string,
    options: { noAck?: boolean } | undefined,
    callback: unknown,
  ): unknown {
    const subscription = { queue: queue || this.#lastQueue, noAck: Boolean(options?.noAck) };
    const take = (message: Delivered | false | undefined): Handled | 'withheld' | undefined =>
      message ? this.#tap.safely(() => this.#take(message, subscription)) : undefined;

    if (typeof callback === 'function') {
      const answer = callback as (error: unknown, message?: Delivered | false) => unknown;
      const onReply = (error: unknown, message?: Delivered | false): unknown => {
        const handled = take(message);
        if (handled === 'withheld') return get(queue, options, onReply);
        return handled ? runHandler(handled, answer, () => answer(error, message)) : answer(error, message);
      };
      return get(queue, options, onReply);
    }

    // The code after `await channel.get()` runs in the caller's context, which is filled in when the message comes.
    const caller = context.getStore();
    const outer = caller?.isPolled ? { parents: caller.parents } : caller;
    const continuation: Context = { parents: [], ...outer, isPolled: true };
    context.enterWith(continuation);
    const fetch = (): unknown => {
      const reply = get(queue, options);
      if (!(reply instanceof Promise)) return reply;
      return reply.then((message: Delivered | false) => {
        const handled = take(message);
        if (handled === 'withheld') return fetch();
        if (!handled) return message;
        // With no handler, the work is whatever the caller starts from here on.
        const owner = outsideHandlers(() => handled.startWork());
        Object.assign(continuation, { parents: [handled.row], stated: false, owner });
        owner.run(undefined, () => {});
        return message;
      });
    };
    return fetch();
  }
}

const atOnce = (): Parameters<Handled['workedOff']>[0] => ({ threw: false, waited: false, timeMs: nowMs() });

function runHandler(handled: Handled, handler: unknown, call: () => unknown): unknown {
  const owner = outsideHandlers(() => handled.startWork());
  return context.run({ parents: [handled.row], owner }, () => owner.run(handler, call));
}
