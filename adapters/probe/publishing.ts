import { nowMs } from '../../base/clock.js';
import type { MethodFields } from '../../rabbitmq/model/declarations.js';
import { Flag, followUp, type Observation } from '../../schemas/observation.js';
import { originHeader, parseOrigin } from '../../schemas/origin.js';
import type { Route } from '../../rabbitmq/model/topology.js';
import { type PendingPublish, ConfirmNumbers } from '../core/confirm-numbers.js';
import type { Hit } from '../faults/active.js';
import { observePublish } from '../core/lineage.js';
import { Outstanding } from '../core/outstanding.js';
import type { Delivered, PublishFields, RawChannel } from './amqplib-internals.js';
import { inThisContext, outsideHandlers, parentsOf } from './context.js';
import type { Tap } from './tap.js';

/**
 * A dropped publish is sent here. The broker confirms a message that it cannot route, so the program gets its confirm.
 */
const nowhere = { exchange: '', routingKey: 'eventsim.dropped', mandatory: false };

/** Observes publishes, confirms and returns. */
export class Publishing {
  readonly #tap: Tap;
  readonly #send: RawChannel['sendMessage'];
  /** Null stands for a publish that we failed to observe. */
  readonly #confirms: ConfirmNumbers<Observation | null> | undefined;
  // Mandatory publishes that the broker may still return. Without confirms we never learn that one was routed, so
  // reaching the bound is normal and is not reported.
  readonly #returnable = new Outstanding<Observation>(() => {});

  constructor(tap: Tap) {
    const { channel, reporter } = tap;
    this.#tap = tap;
    this.#send = channel.sendMessage.bind(channel);
    if (channel.waitForConfirms !== undefined)
      this.#confirms = new ConfirmNumbers(
        () => reporter.batcher.skip(),
        channel.lwm + channel.unconfirmed.length - 1,
      );
  }

  watch(): void {
    const tap = this.#tap;
    const { channel } = tap;
    const { pushConfirmCallback, emit } = channel;
    channel.sendMessage = (fields, properties, content) => {
      const parents = parentsOf(content);
      return outsideHandlers(() => this.#publish(fields, properties, content, parents));
    };
    channel.pushConfirmCallback = (callback) =>
      pushConfirmCallback.call(channel, callback && inThisContext(callback));

    // We replace `emit` instead of adding listeners, because the program may remove all listeners.
    channel.emit = (event, ...args) => {
      if (event === 'return') tap.safely(() => this.#onReturn(args[0] as Delivered));
      if (event !== 'ack' && event !== 'nack') return emit.call(channel, event, ...args);
      const { deliveryTag = 0, multiple = false } = args[0] as MethodFields;
      const answered = this.#confirms?.confirm(deliveryTag, multiple, event === 'ack') ?? [];
      tap.safely(() => answered.forEach(({ item, isAccepted }) => item && this.#answered(item, isAccepted)));
      if (!this.#confirms?.hasDiverged) return emit.call(channel, event, ...args);
      for (const { tag, isAccepted } of answered)
        emit.call(channel, isAccepted ? 'ack' : 'nack', { deliveryTag: tag, multiple: false });
      return true;
    };
  }

  /** Publishes a delivered message on another route, without the program's knowledge. */
  divert({ properties, content }: Delivered, route: Route): void {
    // The broker accepts a user id only from that user, so it is removed.
    this.#send(
      { ...route, mandatory: false },
      Object.assign({ ...properties }, { userId: undefined }),
      content,
    );
    this.#confirms?.forwardOwn();
  }

  #publish(
    fields: PublishFields,
    properties: Delivered['properties'],
    content: Buffer,
    parents: readonly Observation[],
  ): boolean {
    const tap = this.#tap;
    const confirms = this.#confirms;
    const seen = tap.safely(() => this.#observe(fields, properties, content, parents));
    if (!seen) {
      const hasRoom = this.#send(fields, properties, content);
      confirms?.forward(confirms.accept(null, 1));
      return hasRoom;
    }

    const { row, hit, stamped } = seen;
    const copies = hit?.copies === 2 ? 2 : 1;
    // The program may use its buffer again as soon as we return.
    const body = hit?.body ?? (hit?.hold || tap.isHoldingPublishes ? Buffer.from(content) : content);
    let pending: PendingPublish<Observation | null> | undefined;
    let isLate = false;
    let isRecorded = false;
    let hasRoom = true;
    // The publish must be recorded before any held message that it releases, because its header already has the next
    // observation's number.
    const record = (): void => {
      if (!isRecorded) tap.safely(() => tap.reporter.batcher.add(row));
      isRecorded = true;
    };
    const send = (): void => {
      for (let copy = 0; copy < copies && !tap.isClosed; copy++) {
        // amqplib throws on a bad property. The publish must then not be counted, so counting comes second.
        hasRoom = this.#send(stamped, stamped, body);
        confirms?.forward((pending ??= confirms.accept(row, copies)));
      }
      record();
    };
    if (hit?.hold) record();
    tap.pass('publishes', row, body.length, hit, () => (isLate ? tap.safely(send) : send()));
    isLate = true;
    pending ??= confirms?.accept(row, copies);
    record();

    for (const parent of parents) parent.flags |= Flag.published;
    if (stamped.mandatory) this.#returnable.add(row.subject, row);
    if (hit) tap.safely(() => tap.finishHit(hit, row));
    return hasRoom;
  }

  #observe(
    fields: PublishFields,
    properties: Delivered['properties'],
    content: Buffer,
    parents: readonly Observation[],
  ): { row: Observation; hit: Hit | undefined; stamped: PublishFields } {
    const message = { content, exchange: fields.exchange, routingKey: fields.routingKey, properties };
    const { row, header } = observePublish(this.#tap.observationContext(), message, parents);
    if (this.#confirms) row.flags |= Flag.confirming;
    const hit = this.#tap.hitAndMark('publish', row, undefined, message);
    const headers: Record<string, unknown> = {};
    // amqplib keeps the program's headers on a prototype. They are copied, so that the program's object is not changed.
    for (const name in properties.headers) headers[name] = properties.headers[name];
    headers[originHeader] = header;
    const isDropped = hit?.copies === 0 && !hit.divertTo;
    return { row, hit, stamped: isDropped ? nowhere : { ...fields, ...hit?.divertTo, headers } };
  }

  #answered(row: Observation, isAccepted: boolean): void {
    this.#returnable.take(row.subject, false);
    this.#tap.reporter.batcher.add(followUp(row, isAccepted ? 'confirmed' : 'refused', nowMs()));
    if (isAccepted) this.#tap.killIfHit('confirm', row);
  }

  #onReturn({ properties }: Delivered): void {
    const origin = parseOrigin(properties.headers?.[originHeader]);
    for (const row of this.#returnable.take(origin?.number ?? -1, false))
      this.#tap.reporter.batcher.add(followUp(row, 'returned', nowMs()));
  }
}
