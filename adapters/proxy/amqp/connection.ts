import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { Flag } from '../../../schemas/observation.js';
import { closeReason, missedHeartbeats } from '../../core/close-reasons.js';
import type { Hit } from '../../faults/active.js';
import type { BrokerDirection, FaultableConnection } from '../../faults/behavior.js';
import { firedOn, Holding } from '../../faults/holding.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { Alarm } from './alarm.js';
import type { ChannelEnds } from './channel-ends.js';
import type { Client } from '../clients/client.js';
import type { Admission } from './guest.js';
import { firstFrameMax, greatestFrameMax, Handshake, LoginRefusal } from './handshake.js';
import type { Outlet } from '../relay/outlet.js';
import type { Pipe } from '../relay/pipe.js';
import { Relay } from '../relay/relay.js';
import { ProxiedChannel } from './proxied-channel.js';
import { Assembler, bodyFrames, Content } from './wire/assembler.js';
import {
  channelOf,
  type Frame,
  FrameParser,
  FrameType,
  methodOf,
  payloadStart,
  ProtocolError,
} from './wire/frames.js';
import { type Hello, type Login, problemWithHeader, protocolHeader, readClose } from './wire/handshake.js';
import { connectionCloseFrame } from './wire/method-frames.js';

export interface ConnectionHooks {
  /** Asked at once, and again when the client has said who it is. With no client, it passes unobserved. */
  identify: (hello: Hello | undefined) => Client | undefined;
  admit: (login: Login) => Admission;
  onIdentified: (connection: Connection) => void;
  /** The client tried to connect, and could not. It may not have got as far as saying who it is. */
  onTurnedAway: (reason: string) => void;
  onEnded: (connection: Connection, wasOrderly: boolean) => void;
  onProblem: (problem: string) => void;
}

const handshakeTimeoutMs = 10_000;
/** How long a client that is to be killed is held. Past it, nobody is going to. */
const doomTimeoutMs = 10_000;
/** After our connection.close, the socket stays open this long so that the client can send its close-ok. */
const closeOkGraceMs = 200;
const connectionForced = 320;
const accessRefused = 403;

/** One client's connection and its twin to the broker. */
export class Connection implements FaultableConnection {
  client: Client | undefined;
  isOpen = false;
  /** The lasting fault that is having an effect here, and so is to blame if the connection times out. */
  heldUpBy: string | undefined;
  readonly #hooks: ConnectionHooks;
  readonly #toClient: Outlet;
  readonly #toBroker: Outlet;
  readonly #relay: Relay;
  readonly #pipes: Record<BrokerDirection, Pipe>;
  readonly #clientFrames = new FrameParser(firstFrameMax);
  readonly #held = { heldPublishes: new Holding(), heldDeliveries: new Holding() };
  readonly #channels = new Map<number, ProxiedChannel>();
  readonly #alarm: Alarm;
  readonly #handshake: Handshake;
  #timer: NodeJS.Timeout;
  #hasHeader = false;
  #isClosing = false;
  #isOver = false;

  constructor(socket: Socket, upstream: Socket, hooks: ConnectionHooks) {
    this.#hooks = hooks;
    this.#handshake = new Handshake(hooks.admit);
    // RabbitMQ does not keep its own header frames to the agreed size, so its frames get the greatest limit.
    const brokerFrames = new FrameParser(greatestFrameMax);
    const [fromClient, fromBroker] = [new Assembler(), new Assembler()];
    const onBrokerError = (error: unknown): void => this.#fail(`the broker: ${messageOf(error)}`);
    this.#relay = new Relay(socket, upstream, {
      toServer: {
        buffer: this.#clientFrames,
        forwardNext: () =>
          this.#hasHeader
            ? this.#forwardFrame(this.#clientFrames, fromClient, 'fromClient')
            : this.#forwardHeader(),
        onEnd: () => this.#end('hangUp', undefined, Flag.hungUp),
        onError: (error) => this.#rejectClient(error),
      },
      toClient: {
        buffer: brokerFrames,
        forwardNext: () => this.#forwardFrame(brokerFrames, fromBroker, 'fromBroker'),
        onEnd: () => this.#brokerHungUp(),
        onError: onBrokerError,
      },
    });
    const { toServer, toClient } = this.#relay;
    this.#pipes = { toBroker: toServer, fromBroker: toClient };
    this.#toBroker = toServer.outlet;
    this.#toClient = toClient.outlet;
    this.#alarm = new Alarm(this.#relay);
    upstream.on('error', (error) => !this.isOpen && onBrokerError(error));
    this.#timer = setTimeout(() => this.#fail('the handshake took too long'), handshakeTimeoutMs);
  }

  start(): void {
    this.#identify(undefined);
  }

  cut(how: 'reset' | 'close', fault: string, flags = 0): void {
    this.#end(this.isOpen ? how : 'reset', fault, flags);
  }

  stall(direction: BrokerDirection, fired: () => void): () => void {
    return this.#pipes[direction].stall(fired);
  }

  pace(direction: BrokerDirection, bytesPerSecond: number, fired: () => void): () => void {
    return this.#pipes[direction].pace(bytesPerSecond, fired);
  }

  block(fired: () => void): () => void {
    return this.#alarm.raise(fired);
  }

  cancelConsumers(queue: string | null, fired: () => void): void {
    const isTold = this.#isCapableOf('consumer_cancel_notify');
    for (const channel of this.#channels.values()) if (channel.cancelConsumers(queue, isTold)) fired();
  }

  breakChannels(fault: string): void {
    for (const channel of this.#channels.values()) channel.break(fault);
  }

  /** Lets go of the messages that a fault no longer in force had delayed. */
  releaseUnless(isInForce: (fault: string) => boolean): void {
    for (const holding of Object.values(this.#held)) holding.release(({ fault }) => !isInForce(fault));
  }

  /** Reads on to the end of what a dead client sent, whatever was holding it up. */
  hurry(): void {
    // First, since the publish that an alarm holds came before all that is still in the pipe.
    this.#alarm.clear();
    this.#pipes.toBroker.clear();
  }

  #isCapableOf(capability: string): boolean {
    return this.#handshake.hello?.capabilities[capability] === true;
  }

  #identify(hello: Hello | undefined): void {
    if (this.client) return;
    this.client = this.#hooks.identify(hello);
    this.client?.connected();
    if (this.client) this.#hooks.onIdentified(this);
  }

  #forwardHeader(): number {
    const header = this.#clientFrames.take(protocolHeader.length);
    if (!header) return 0;
    const problem = problemWithHeader(header);
    if (problem !== undefined) {
      // AMQP: a server answers a header that it can't serve with one that it can.
      this.#toClient.send(protocolHeader);
      throw new ProtocolError(problem);
    }
    this.#hasHeader = true;
    this.#toBroker.send(header);
    return header.length;
  }

  #forwardFrame(parser: FrameParser, assembler: Assembler, side: 'fromClient' | 'fromBroker'): number {
    const frame = parser.next();
    const item = frame && assembler.take(frame);
    if (!item || this.client?.isKillPending) return frame?.length ?? 0;
    if (side === 'fromBroker' || !(item instanceof Content)) this.#route(item, side);
    else this.#alarm.publish(this.#isCapableOf('connection.blocked'), () => this.#publish(item));
    return frame.length;
  }

  /** After an alarm it runs outside the pipe, where nothing else would catch a protocol error. */
  #publish(content: Content): void {
    try {
      if (!this.#isOver) this.#route(content, 'fromClient');
    } catch (error) {
      this.#rejectClient(error);
    }
  }

  #route(item: Frame | Content, side: 'fromClient' | 'fromBroker'): void {
    const first = item instanceof Content ? item.method : item;
    const number = channelOf(first);
    const method = methodOf(first);
    if (method === Method.channelOpen && number !== 0 && this.client)
      this.#channels.set(number, new ProxiedChannel(number, this.#ends(this.client)));

    const channel = this.#channels.get(number);
    if (channel) channel[side](item);
    else if (item instanceof Content)
      for (const frame of [first, item.header.frame, ...item.bodies]) this.#pass(frame, side);
    else this.#pass(number === 0 ? this.#follow(method, item, side) : item, side);
    if (method === Method.channelCloseOk) this.#channels.delete(number);
  }

  #pass(frame: Frame, side: 'fromClient' | 'fromBroker'): void {
    if (side === 'fromClient') return this.#toBroker.send(frame);
    const { frameMax } = this.#handshake;
    if (frame.length <= frameMax || frame[0] !== FrameType.body) return this.#toClient.send(frame);
    // We told the broker a greater frame size than the client can read.
    for (const part of bodyFrames(channelOf(frame), frame.subarray(payloadStart, -1), frameMax))
      this.#toClient.send(part);
  }

  /** The connection's own methods. Returns the frame to pass on. */
  #follow(method: number, frame: Frame, side: 'fromClient' | 'fromBroker'): Frame {
    const onward = this.#handshake.follow(method, frame);
    if (method === Method.startOk) this.#identify(this.#handshake.hello);
    else if (method === Method.tuneOk) this.#clientFrames.maxPayloadBytes = this.#handshake.frameMax;
    else if (method === Method.openOk) {
      this.isOpen = true;
      clearTimeout(this.#timer);
    } else if (method === Method.connectionClose) {
      this.#isClosing = true;
      if (side === 'fromBroker') this.#closedByBroker(closeReason('connection', ...readClose(frame)));
      else for (const channel of this.#channels.values()) channel.close(true);
    }
    return onward;
  }

  #closedByBroker(reason: string): void {
    if (!this.isOpen) return this.#hooks.onTurnedAway(reason);
    for (const channel of this.#channels.values()) channel.closeFor(reason);
    this.client?.severed('', 0, reason);
  }

  /** The broker's side has ended. Unless one side had sent a close first, no reason came with that. */
  #brokerHungUp(): void {
    const { meaningOfHangUp, heartbeatMs } = this.#handshake;
    if (meaningOfHangUp !== undefined && !this.#isClosing) this.#hooks.onTurnedAway(meaningOfHangUp);
    this.#end('hangUp', undefined, 0, missedHeartbeats(heartbeatMs, nowMs() - this.#toBroker.writtenAtMs));
  }

  #rejectClient(error: unknown): void {
    if (this.#isOver) return;
    const problem = messageOf(error);
    if (error instanceof LoginRefusal && this.#isCapableOf('authentication_failure_close'))
      this.#toClient.send(connectionCloseFrame(accessRefused, `ACCESS_REFUSED - ${problem}`));
    if (!this.isOpen) this.#hooks.onTurnedAway(problem);
    this.#fail(`the client: ${problem}`);
  }

  #ends(client: Client): ChannelEnds {
    return {
      client,
      frameMax: this.#handshake.frameMax,
      toBroker: (frame) => this.#toBroker.send(frame),
      toClient: (frame) => this.#pass(frame, 'fromBroker'),
      ...this.#held,
      conclude: (hit, isOnRow) => hit && this.#conclude(client, hit, isOnRow),
    };
  }

  #conclude(client: Client, hit: Hit, isOnRow = false): void {
    const { id, afterwards } = hit;
    if (afterwards === 'reset' || afterwards === 'close') return this.cut(afterwards, id, Flag.atStep);
    if (!isOnRow) for (const fault of firedOn(hit)) client.fired(fault, Flag.atStep);
    if (afterwards !== 'kill') return;
    // The Simulation does the killing, as soon as it sees the hit.
    client.isKillPending = true;
    client.reporter.batcher.flush();
    this.#timer = setTimeout(() => {
      client.isKillPending = false;
      this.cut('reset', '');
    }, doomTimeoutMs);
  }

  #fail(problem: string): void {
    if (this.#isOver) return;
    this.#hooks.onProblem(problem);
    this.#end('hangUp');
  }

  /**
   * Ends the connection, and records why unless one side had closed it properly.
   *
   * @param how What the client gets: a TCP reset, a connection.close and then a FIN, or only a FIN.
   * @param fault The id of the fault that ends it, or an empty string if the proxy ends it for a reason of its own.
   */
  #end(how: 'reset' | 'close' | 'hangUp', fault?: string, flags = 0, reason = ''): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.#relay.stop();
    this.#alarm.stop();
    const wasOrderly = fault === undefined && (this.#isClosing || !this.isOpen);
    // What a dead client had in hand stays in flight, for the kill's report.
    for (const channel of this.#channels.values())
      channel.close(wasOrderly || fault !== undefined, !wasOrderly);
    if (fault && !this.isOpen) this.client?.fired(fault);
    else if (fault !== undefined) this.client?.severed(fault, flags);
    else if (!wasOrderly && this.heldUpBy !== undefined)
      this.client?.severed(this.heldUpBy, Flag.aftereffect);
    else if (!wasOrderly) this.client?.severed('', flags, reason);
    if (how === 'close') {
      this.#toClient.send(connectionCloseFrame(connectionForced, 'CONNECTION_FORCED - closed by EventSim'));
      this.#relay.cut('close', closeOkGraceMs);
    } else this.#relay.cut(how === 'reset' ? 'reset' : 'close');
    if (this.client) this.client.connections--;
    this.#hooks.onEnded(this, wasOrderly);
  }
}
