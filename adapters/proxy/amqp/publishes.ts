import { Flag, type Observation } from '../../../schemas/observation.js';
import { originHeader, parseOrigin } from '../../../schemas/origin.js';
import type { Route } from '../../../rabbitmq/model/topology.js';
import { ConfirmNumbers } from '../../core/confirm-numbers.js';
import type { FaultEffect } from '../../faults/behavior.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { Outstanding } from '../../core/outstanding.js';
import { type ChannelEnds, sendContent, WireMessage } from './channel-ends.js';
import type { Content } from './wire/assembler.js';
import type { Frame } from './wire/frames.js';
import { ackOf, argumentsOf, publishFrame, readSettling, settlingFrame } from './wire/method-frames.js';

/** The publishing side of one AMQP channel: publishes, their confirms, and returns. */
export class Publishes {
  readonly #channel: number;
  readonly #ends: ChannelEnds;
  // Without confirms nothing says that a message was routed, so old ones just fall out.
  readonly #returnable = new Outstanding<Observation>(() => {});
  #confirms: ConfirmNumbers<Observation> | undefined;

  constructor(channel: number, ends: ChannelEnds) {
    this.#channel = channel;
    this.#ends = ends;
  }

  selectConfirms(): void {
    this.#confirms ??= new ConfirmNumbers(() => this.#ends.client.reporter.batcher.skip());
  }

  /** Returns the publish's row. */
  publish(content: Content, inTransaction: boolean): Observation {
    const { client, frameMax, toBroker, heldPublishes, conclude } = this.#ends;
    const confirms = this.#confirms;
    const fields = argumentsOf(content.method);
    fields.short();
    const message = new WireMessage(content, fields.shortString(), fields.shortString());
    const isMandatory = (fields.octet() & 1) !== 0;

    const { row, header: origin } = client.publishing(
      message,
      confirms || inTransaction ? Flag.confirming : 0,
    );
    const hit = client.hit('publish', row, confirms ? undefined : takesNoNack, message);
    const isWithheld = hit?.copies === 0;
    if (isWithheld) Object.assign(row, { fault: hit.id, flags: row.flags | Flag.withheld });
    client.record(row);
    if (isMandatory) this.#returnable.add(row.subject, row);

    const copies = hit?.divertTo ? 1 : (hit?.copies ?? 1);
    const method = hit?.divertTo ? publishFrame(this.#channel, hit.divertTo, isMandatory) : content.method;
    const sent = hit?.body ? content.withBody(hit.body, frameMax) : content;
    const header = row.keys.length > 0 ? sent.header.stamped(origin, frameMax) : sent.header.frame;
    const awaiting = confirms?.accept(row, copies);
    heldPublishes.pass(
      { channel: this.#channel, row, bodyBytes: sent.header.bodyBytes },
      hit,
      (wasOvertaken) => {
        if (hit && wasOvertaken) client.fired(hit.id, Flag.atStep);
        for (let copy = 0; copy < copies; copy++) {
          if (awaiting) confirms?.forward(awaiting);
          sendContent(toBroker, method, header, sent);
        }
      },
    );
    if (awaiting && copies === 0) {
      client.follow(row, hit?.refused ? 'refused' : 'confirmed');
      this.#answer(awaiting.tag, !hit?.refused);
    }
    conclude(hit, isWithheld || row.keys.length === 0);
    return row;
  }

  /** Sends a delivered message back to the broker, unknown to the client. */
  divert(content: Content, route: Route): void {
    this.#confirms?.forwardOwn();
    sendContent(
      this.#ends.toBroker,
      publishFrame(this.#channel, route, false),
      content.header.frame,
      content,
    );
  }

  /** The broker's ack or nack. */
  confirm(method: number, frame: Frame): void {
    const { client, toClient, conclude } = this.#ends;
    const { tag, multiple } = readSettling(method, frame);
    const answered = this.#confirms?.confirm(tag, multiple, method === Method.ack) ?? [];
    let hit;
    for (const { item: row, isAccepted } of answered) {
      this.#returnable.take(row.subject, false);
      client.follow(row, isAccepted ? 'confirmed' : 'refused');
      if (isAccepted) hit ??= client.hit('confirm', row);
    }
    if (hit?.copies !== 0) {
      if (this.#confirms?.hasDiverged)
        for (const { tag: own, isAccepted } of answered) this.#answer(own, isAccepted);
      else toClient(frame);
    }
    conclude(hit);
  }

  returned(content: Content): void {
    const { client, toClient } = this.#ends;
    const origin = parseOrigin(content.header.properties.headers?.[originHeader]);
    for (const row of this.#returnable.take(origin?.number ?? -1, false)) client.follow(row, 'returned');
    sendContent(toClient, content.method, content.header.unstamped(), content);
  }

  #answer(tag: number, isAccepted: boolean): void {
    this.#ends.toClient(
      settlingFrame(this.#channel, { ...ackOf(tag), method: isAccepted ? Method.ack : Method.nack }),
    );
  }
}

const takesNoNack = (effect: FaultEffect): boolean => !effect.refused;
