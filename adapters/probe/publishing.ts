import { nowMs } from '../../runtime/clock.js';
import { Flag, followUp, type Observation } from '../../schemas/observation.js';
import { originHeader, parseOrigin } from '../../schemas/origin.js';
import type { MethodFields } from '../../schemas/declarations.js';
import { observePublish } from '../lineage.js';
import { Outstanding } from '../outstanding.js';
import type { Delivered, PublishFields } from './amqplib-internals.js';
import { inThisContext, outsideHandlers, parentsOf } from './context.js';
import type { Tap } from './tap.js';

/** The broker confirms a message that it can't route, so a dropped publish keeps its place among the confirms. */
const nowhere = { exchange: '', routingKey: 'eventsim.dropped', mandatory: false };

/** Observes publishes, confirms and returns. */
export function watchPublishing(tap: Tap): void {
  const { channel } = tap;
  const { batcher } = tap.reporter;
  const { sendMessage, pushConfirmCallback, emit } = channel;
  const isConfirming = channel.waitForConfirms !== undefined;
  const unconfirmed = new Outstanding<Observation>(() => batcher.skip());
  // Without confirms nothing says that a message was routed, so old ones just fall out.
  const returnable = new Outstanding<Observation>(() => {});
  let nextTag = channel.lwm + channel.unconfirmed.length;

  channel.sendMessage = (fields, properties, content) => {
    const parents = parentsOf(content);
    const seen = tap.safely(() => {
      const { exchange, routingKey } = fields;
      const { row, header } = observePublish(
        tap.observer(),
        { content, exchange, routingKey, properties },
        parents,
      );
      if (isConfirming) row.flags |= Flag.confirming;
      const hit = tap.expose('publish', row);
      const headers: Record<string, unknown> = {};
      // amqplib has put the program's own headers on a prototype, and they stay as they are.
      for (const name in properties.headers) headers[name] = properties.headers[name];
      headers[originHeader] = header;
      const stamped: PublishFields = hit?.copies === 0 ? nowhere : { ...properties, headers };
      return { row, hit, stamped };
    });
    const sent = seen?.stamped ?? fields;
    const hasRoom = outsideHandlers(() =>
      sendMessage.call(channel, sent, seen?.stamped ?? properties, content),
    );
    const tag = nextTag++;
    if (!seen) return hasRoom;
    tap.safely(() => {
      batcher.add(seen.row);
      for (const parent of parents) parent.flags |= Flag.published;
      if (isConfirming) unconfirmed.add(tag, seen.row);
      if (sent.mandatory) returnable.add(seen.row.subject, seen.row);
      tap.conclude(seen.hit);
    });
    return hasRoom;
  };

  channel.pushConfirmCallback = (callback) =>
    pushConfirmCallback.call(channel, callback && inThisContext(callback));

  function confirm(kind: 'confirmed' | 'refused', { deliveryTag = 0, multiple = false }: MethodFields): void {
    for (const row of unconfirmed.take(deliveryTag, multiple)) {
      returnable.take(row.subject, false);
      batcher.add(followUp(row, kind, nowMs()));
    }
  }

  function takeBack({ properties }: Delivered): void {
    const origin = parseOrigin(properties.headers?.[originHeader]);
    for (const row of returnable.take(origin?.number ?? -1, false))
      batcher.add(followUp(row, 'returned', nowMs()));
  }

  // In place of listeners, which a program may remove.
  channel.emit = (event, ...args) => {
    if (event === 'ack') tap.safely(() => confirm('confirmed', args[0] as MethodFields));
    else if (event === 'nack') tap.safely(() => confirm('refused', args[0] as MethodFields));
    else if (event === 'return') tap.safely(() => takeBack(args[0] as Delivered));
    return emit.call(channel, event, ...args);
  };
}
