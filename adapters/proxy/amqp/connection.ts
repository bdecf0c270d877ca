import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { breakNoticeMs, Flag } from '../../../schemas/observation.js';
import { closeReason, missedHeartbeats } from '../../core/close-reasons.js';
import type { Hit } from '../../faults/active.js';
import type { BrokerDirection } from '../../faults/behavior.js';
import { faultsFiredBy, HeldMessages } from '../../faults/held-messages.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { Alarm } from './alarm.js';
import type { ChannelContext } from './channel-context.js';
import type { Client } from '../clients/client.js';
import type { ProxiedConnection } from '../clients/proxied-connection.js';
import type { ConnectionHooks } from './connection-hooks.js';
import { firstFrameMax, greatestFrameMax, Handshake, LoginRefusal } from './handshake.js';
import type { Outlet } from '../relay/outlet.js';
import type { Pipe } from '../relay/pipe.js';
import { Relay } from '../relay/relay.js';
import { ProxiedChannel } from './proxied-channel.js';
import { StallDetector } from './stall-detector.js';
import { Assembler, bodyFrames, Content } from './wire/assembler.js';
import { type Frame, FrameParser, FrameType, ProtocolError } from './wire/frames.js';
import { send } from './wire/message.js';
import { type Hello, problemWithHeader, protocolHeader, readClose } from './wire/handshake.js';
import { connectionCloseFrame } from './wire/method-frames.js';

const handshakeTimeoutMs = 10_000;
/** After our connection.close, the socket stays open this long so that the client can send its close-ok. */
const closeOkGraceMs = 200;
const connectionForced = 320;
const accessRefused = 403;

/**
 * One client's AMQP connection, and the connection to the broker that the proxy opened for it. A `Relay` moves the
 * bytes. This class parses them into frames, follows the handshake, and gives the frames of each AMQP channel to a
 * `ProxiedChannel`.
 */
export class Connection implements ProxiedConnection {
  client: Client | undefined;
  isOpen = false;
  hinderedBy: string | undefined;
  otherBrokeAtMs = -Infinity;
  readonly #hooks: ConnectionHooks;
  readonly #toClient: Outlet;
  readonly #toBroker: Outlet;
  readonly #relay: Relay;
  readonly #pipes: Record<BrokerDirection, Pipe>;
  readonly #clientFrames = new FrameParser(firstFrameMax);
  readonly #held = { heldPublishes: new HeldMessages(), heldDeliveries: new HeldMessages() };
  readonly #channels = new Map<number, ProxiedChannel>();
  readonly #alarm: Alarm;
  readonly #handshake: Handshake;
  readonly #stalls: StallDetector;
  #timer: NodeJS.Timeout;
  #hasHeader = false;
  #isClosing = false;
  #isOver = false;

  constructor(socket: Socket, upstream: Socket, hooks: ConnectionHooks) {
    this.#hooks = hooks;
    this.#stalls = new StallDetector(socket);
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

  stallBothWays(isCorked: boolean): () => void {
    return this.#relay.stall(isCorked);
  }

  pace(direction: BrokerDirection, bytesPerSecond: number, fired: () => void): () => void {
    return this.#pipes[direction].pace(bytesPerSecond, fired);
  }

  delay(direction: BrokerDirection, delayMs: number, fired: () => void): () => void {
    return this.#pipes[direction].delay(delayMs, fired);
  }

  block(fired: () => void): () => void {
    return this.#alarm.raise(fired);
  }

  cancelConsumers(queue: string | null, fired: () => void): void {
    const shouldNotify = this.#isCapableOf('consumer_cancel_notify');
    for (const channel of this.#channels.values()) if (channel.cancelConsumers(queue, shouldNotify)) fired();
  }

  breakChannels(fault: string): void {
    for (const channel of this.#channels.values()) channel.break(fault);
  }

  releaseUnless(isInForce: (fault: string) => boolean): void {
    for (const holding of Object.values(this.#held)) holding.release(({ fault }) => !isInForce(fault));
    this.client?.resumeUnless(isInForce);
  }

  /** There is nothing to do, because no frame is forwarded while the client's kill is pending. */
  freeze(): void {}

  drain(): void {
    // The alarm is cleared first, because the publish that it holds was sent before everything that is still in the
    // pipe.
    this.#alarm.clear();
    this.#pipes.toBroker.clear();
  }

  #isCapableOf(capability: string): boolean {
    return this.#handshake.hello?.capabilities[capability] === true;
  }

  #identify(hello: Hello | undefined): void {
    if (this.client) return;
    this.client = this.#hooks.identify(hello);
    this.client?.connected(this);
    if (this.client) this.#hooks.onIdentified();
  }

  #forwardHeader(): number {
    const header = this.#clientFrames.take(protocolHeader.length);
    if (!header) return 0;
    const problem = problemWithHeader(header);
    if (problem !== undefined) {
      // In AMQP, a server answers a protocol header that it cannot serve with one that it can.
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
    if (side === 'fromBroker' || !(item instanceof Content && this.#alarm.isRaised)) this.#route(item, side);
    else this.#alarm.publish(this.#isCapableOf('connection.blocked'), () => this.#publish(item));
    return frame.length;
  }

  /**
   * Catches its own errors, because at the end of an alarm it is called from outside the pipe that would catch them.
   */
  #publish(content: Content): void {
    try {
      if (!this.#isOver) this.#route(content, 'fromClient');
    } catch (error) {
      this.#rejectClient(error);
    }
  }

  #route(item: Frame | Content, side: 'fromClient' | 'fromBroker'): void {
    const first = item instanceof Content ? item.method : item;
    const { channel: number, method } = first;
    if (method === Method.channelOpen && number !== 0 && this.client)
      this.#channels.set(number, new ProxiedChannel(number, this.#channelContext(this.client)));

    const channel = this.#channels.get(number);
    if (channel && side === 'fromClient') channel.fromClient(item);
    else if (channel) channel.fromBroker(item);
    else if (item instanceof Content)
      for (const frame of [first, item.header.frame, ...item.bodies]) this.#pass(frame, side);
    else this.#pass(number === 0 ? this.#followConnectionMethod(method, item, side) : item, side);
    if (method === Method.channelCloseOk) this.#channels.delete(number);
  }

  #pass(frame: Frame, side: 'fromClient' | 'fromBroker'): void {
    if (side === 'fromClient') return send(this.#toBroker, frame);
    const { frameMax } = this.#handshake;
    if (frame.length <= frameMax || frame.type !== FrameType.body) return send(this.#toClient, frame);
    // The handshake gave the broker a greater frame size than the client asked for, so this frame has to be split.
    for (const part of bodyFrames(frame.channel, frame.payload, frameMax)) send(this.#toClient, part);
  }

  /** Follows a method on channel 0, which belongs to the connection itself. Returns the frame to pass on. */
  #followConnectionMethod(method: number, frame: Frame, side: 'fromClient' | 'fromBroker'): Frame {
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
    if (!this.isOpen) return this.#hooks.onConnectFailed(reason);
    for (const channel of this.#channels.values()) channel.closeFor(reason);
    this.client?.severed('', 0, reason);
  }

  /**
   * The broker has closed its socket. Unless a connection.close came first it gave no reason, so we try to infer one.
   */
  #brokerHungUp(): void {
    const { meaningOfHangUp, heartbeatMs } = this.#handshake;
    if (meaningOfHangUp !== undefined && !this.#isClosing) this.#hooks.onConnectFailed(meaningOfHangUp);
    this.#end('hangUp', undefined, 0, missedHeartbeats(heartbeatMs, nowMs() - this.#toBroker.writtenAtMs));
  }

  #rejectClient(error: unknown): void {
    if (this.#isOver) return;
    const problem = messageOf(error);
    if (error instanceof LoginRefusal && this.#isCapableOf('authentication_failure_close'))
      send(this.#toClient, connectionCloseFrame(accessRefused, `ACCESS_REFUSED - ${problem}`));
    if (!this.isOpen) this.#hooks.onConnectFailed(problem);
    this.#fail(`the client: ${problem}`);
  }

  #channelContext(client: Client): ChannelContext {
    return {
      client,
      isInRun: client.reporter.identity.run !== '',
      frameMax: this.#handshake.frameMax,
      toBroker: (frame) => send(this.#toBroker, frame),
      isLastToBroker: ({ bytes, to }) => this.#toBroker.endsAt(bytes, to),
      toClient: (frame) => this.#pass(frame, 'fromBroker'),
      isStalled: () => this.#stalls.isStalled(this.#handshake.heartbeatMs),
      isAfterBreak: (timeMs) => timeMs - this.otherBrokeAtMs < breakNoticeMs,
      ...this.#held,
      hit: (step, row, allows, message) => {
        const hit = client.hit(step, row, allows, message);
        return hit && client.takeStall(hit, this.#toBroker.socket.localPort);
      },
      finishHit: (hit, isOnRow) => hit && this.#finishHit(client, hit, isOnRow),
    };
  }

  #finishHit(client: Client, hit: Hit, isOnRow = false): void {
    const { id, afterwards } = hit;
    // A row that names the fault has counted the hit already.
    const flags = Flag.atStep | (isOnRow && hit.copies === 0 ? Flag.aftereffect : 0);
    if (afterwards === 'reset' || afterwards === 'close') return this.cut(afterwards, id, flags);
    if (!isOnRow) for (const fault of faultsFiredBy(hit)) client.fired(fault, Flag.atStep);
    if (afterwards === 'kill') client.holdForKill();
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
    // The unacked deliveries of a client that died are left open, so that the report shows them as in flight at the
    // kill.
    for (const channel of this.#channels.values())
      channel.close(wasOrderly || fault !== undefined, !wasOrderly);
    if (fault && !this.isOpen) this.client?.fired(fault);
    else if (fault !== undefined) this.client?.severed(fault, flags);
    else if (!wasOrderly && this.hinderedBy !== undefined)
      this.client?.severed(this.hinderedBy, Flag.aftereffect);
    else if (!wasOrderly) this.client?.severed('', flags, reason);
    if (how === 'close') {
      send(this.#toClient, connectionCloseFrame(connectionForced, 'CONNECTION_FORCED - closed by EventSim'));
      this.#relay.cut('close', closeOkGraceMs);
    } else this.#relay.cut(how === 'reset' ? 'reset' : 'close');
    this.client?.disconnected(this, this.isOpen && !wasOrderly && !(flags & Flag.hungUp));
    this.#hooks.onEnded(wasOrderly);
  }
}
