import { Flag, type Observation } from '../../../schemas/observation.js';
import { originHeader, parseOrigin } from '../../../schemas/origin.js';
import type { Route } from '../../../rabbitmq/model/topology.js';
import { ConfirmNumbers } from '../../core/confirm-numbers.js';
import type { FaultEffect } from '../../faults/behavior.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { Outstanding } from '../../core/outstanding.js';
import type { ChannelContext } from './channel-context.js';
import type { Content } from './wire/assembler.js';
import type { Frame } from './wire/frames.js';
import { sendContent, WireMessage } from './wire/message.js';
import {
  ackOf,
  argumentsOf,
  publishFrame,
  readAcknowledgement,
  acknowledgementFrame,
} from './wire/method-frames.js';

/** The publishing side of one AMQP channel: publishes, their confirms, and returns. */
export class Publishes {
  readonly #channel: number;
  readonly #context: ChannelContext;
  // Mandatory publishes that the broker may still return. Without confirms we never learn that one was routed, so
  // reaching the bound is normal and is not reported.
  readonly #returnable = new Outstanding<Observation>(() => {});
  #confirms: ConfirmNumbers<Observation> | undefined;

  constructor(channel: number, context: ChannelContext) {
    this.#channel = channel;
    this.#context = context;
  }

  selectConfirms(): void {
    this.#confirms ??= new ConfirmNumbers(() => this.#context.client.reporter.batcher.skip());
  }

  /** Records a publish, applies any fault to it, and forwards it. Returns its row. */
  publish(content: Content, inTransaction: boolean): Observation {
    const { client, frameMax, toBroker, heldPublishes, finishHit } = this.#context;
    const confirms = this.#confirms;
    const fields = argumentsOf(content.method);
    fields.short();
    const message = new WireMessage(content, fields.shortString(), fields.shortString());
    const isMandatory = (fields.octet() & 1) !== 0;

    const { row, header: origin } = client.publishing(
      message,
      confirms || inTransaction ? Flag.confirming : 0,
    );
    const hit = this.#context.hit('publish', row, confirms ? undefined : isAllowedWithoutConfirms, message);
    const isWithheld = hit?.copies === 0;
    if (isWithheld) Object.assign(row, { fault: hit.id, flags: row.flags | Flag.withheld });
    client.record(row);
    if (isMandatory) this.#returnable.add(row.subject, row);

    const copies = hit?.divertTo ? 1 : (hit?.copies ?? 1);
    const method = hit?.divertTo ? publishFrame(this.#channel, hit.divertTo, isMandatory) : content.method;
    const sent = hit?.body ? content.withBody(hit.body, frameMax) : content;
    const header = row.keys.length > 0 ? sent.header.stamped(origin, frameMax) : sent.header.frame;
    const pending = confirms?.accept(row, copies);
    heldPublishes.pass(
      { channel: this.#channel, row, bodyBytes: sent.header.bodyBytes },
      hit,
      (wasOvertaken) => {
        if (hit && wasOvertaken) client.fired(hit.id, Flag.atStep);
        for (let copy = 0; copy < copies; copy++) {
          if (pending) confirms?.forward(pending);
          sendContent(toBroker, method, header, sent);
        }
      },
    );
    if (pending && copies === 0 && !hit?.afterwards) {
      client.recordFollowUp(row, hit?.refused ? 'refused' : 'confirmed');
      this.#answer(pending.tag, !hit?.refused);
    }
    finishHit(hit, isWithheld || row.keys.length === 0);
    return row;
  }

  /** Publishes a delivered message on another route, without the client's knowledge. */
  divert(content: Content, route: Route): void {
    this.#confirms?.forwardOwn();
    sendContent(
      this.#context.toBroker,
      publishFrame(this.#channel, route, false),
      content.header.frame,
      content,
    );
  }

  /** Handles the broker's ack or nack of one or more publishes. */
  confirm(method: number, frame: Frame): void {
    const { client, toClient, finishHit } = this.#context;
    const { tag, multiple } = readAcknowledgement(method, frame);
    const answered = this.#confirms?.confirm(tag, multiple, method === Method.ack) ?? [];
    let hit;
    for (const { item: row, isAccepted } of answered) {
      this.#returnable.take(row.subject, false);
      client.recordFollowUp(row, isAccepted ? 'confirmed' : 'refused');
      if (isAccepted) hit ??= this.#context.hit('confirm', row);
    }
    if (hit?.copies !== 0) {
      if (this.#confirms?.hasDiverged)
        for (const { tag: own, isAccepted } of answered) this.#answer(own, isAccepted);
      else toClient(frame);
    }
    finishHit(hit);
  }

  returned(content: Content): void {
    const { client, toClient } = this.#context;
    const origin = parseOrigin(content.header.properties.headers?.[originHeader]);
    for (const row of this.#returnable.take(origin?.number ?? -1, false))
      client.recordFollowUp(row, 'returned');
    sendContent(toClient, content.method, content.header.unstamped(), content);
  }

  #answer(tag: number, isAccepted: boolean): void {
    this.#context.toClient(
      acknowledgementFrame(this.#channel, { ...ackOf(tag), method: isAccepted ? Method.ack : Method.nack }),
    );
  }
}

/** Without confirms, there is no way to tell the client that a publish was refused. */
const isAllowedWithoutConfirms = (effect: FaultEffect): boolean => !effect.refused;
