import type { Socket } from 'node:net';
import { messageOf } from '../../schemas/errors.js';
import { Flag } from '../../schemas/observation.js';
import type { Hit } from '../faults/active.js';
import type { ConnectionPort } from '../faults/fault.js';
import { firedOn, Holding } from '../holding.js';
import { Method } from '../../schemas/methods.js';
import { Alarm } from './alarm.js';
import type { ChannelEnds } from './channel-ends.js';
import type { Client } from './client.js';
import { Outlet, Pipe } from './pipe.js';
import { ProxiedChannel } from './proxied-channel.js';
import { endGently, reset } from './sockets.js';
import { Assembler, Content } from './wire/assembler.js';
import { channelOf, type Frame, type FrameParser, methodOf, ProtocolError } from './wire/frames.js';
import { argumentsOf, connectionCloseFrame, type Hello, readHello } from './wire/method-frames.js';

export interface ConnectionHooks {
  /** Asked at once, and again when the client has said who it is. With no client, it passes unobserved. */
  identify: (hello: Hello | undefined) => Client | undefined;
  onIdentified: (connection: Connection) => void;
  onEnded: (connection: Connection, wasOrderly: boolean) => void;
  onProblem: (problem: string) => void;
}

const protocolHeader = Buffer.from('AMQP\0\0\x09\x01', 'latin1');
/** RabbitMQ speaks 0-9-1 to these too, which older clients send. */
const acceptedHeaders = new Set(['00000901', '01010009', '01010901'].map((version) => `414d5150${version}`));
const firstFrameMax = 131_072;
const greatestFrameMax = 2 ** 27;
const handshakeTimeoutMs = 10_000;
/** How long a client that is to be killed is held. Past it, nobody is going to. */
const doomTimeoutMs = 10_000;
const connectionForced = 320;

/** One client's connection and its twin to the broker. */
export class Connection implements ConnectionPort {
  client: Client | undefined;
  isOpen = false;
  /** The lasting fault that is having an effect here, and so is to blame if the connection times out. */
  heldUpBy: string | undefined;
  readonly #hooks: ConnectionHooks;
  readonly #toClient: Outlet;
  readonly #toBroker: Outlet;
  readonly #pipes: Record<'toBroker' | 'fromBroker', Pipe>;
  readonly #held = { heldPublishes: new Holding(), heldDeliveries: new Holding() };
  readonly #channels = new Map<number, ProxiedChannel>();
  readonly #alarm: Alarm;
  #capabilities: Hello['capabilities'] = {};
  #frameMax = firstFrameMax;
  #timer: NodeJS.Timeout;
  #hasHeader = false;
  #isClosing = false;
  #isOver = false;

  constructor(socket: Socket, upstream: Socket, hooks: ConnectionHooks) {
    this.#hooks = hooks;
    this.#toClient = new Outlet(socket);
    this.#toBroker = new Outlet(upstream);
    const [fromClient, fromBroker] = [new Assembler(), new Assembler()];
    const failure = (peer: string) => (error: unknown) => this.#fail(`${peer}: ${messageOf(error)}`);
    this.#pipes = {
      toBroker: new Pipe(socket, this.#toBroker, firstFrameMax, {
        step: (parser) =>
          this.#hasHeader ? this.#step(parser, fromClient, 'fromClient') : this.#readHeader(parser),
        onEnd: () => this.#end(endGently),
        onError: failure('the client'),
      }),
      // RabbitMQ doesn't hold its own header frames to the agreed size.
      fromBroker: new Pipe(upstream, this.#toClient, greatestFrameMax, {
        step: (parser) => this.#step(parser, fromBroker, 'fromBroker'),
        onEnd: () => this.#end(endGently),
        onError: failure('the broker'),
      }),
    };
    this.#alarm = new Alarm(this.#pipes.toBroker, this.#toBroker, this.#toClient);
    socket.on('error', () => {});
    upstream.on('error', (error) => !this.isOpen && failure('the broker')(error));
    this.#timer = setTimeout(() => this.#fail('the handshake took too long'), handshakeTimeoutMs);
  }

  start(): void {
    this.#identify(undefined);
  }

  sever(how: 'reset' | 'close', fault: string, flags = 0): void {
    if (this.#isOver) return;
    this.#end(how === 'close' && this.isOpen ? (socket) => this.#closeInOrder(socket) : reset, fault, flags);
  }

  stall(direction: 'toBroker' | 'fromBroker', fired: () => void): () => void {
    return this.#pipes[direction].stall(fired);
  }

  pace(direction: 'toBroker' | 'fromBroker', bytesPerSecond: number, fired: () => void): () => void {
    return this.#pipes[direction].pace(bytesPerSecond, fired);
  }

  block(fired: () => void): () => void {
    return this.#alarm.raise(fired);
  }

  cancelConsumers(queue: string | null, fired: () => void): void {
    const isTold = this.#capabilities.consumer_cancel_notify === true;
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

  #identify(hello: Hello | undefined): void {
    if (this.client) return;
    this.client = this.#hooks.identify(hello);
    this.client?.connected();
    if (this.client) this.#hooks.onIdentified(this);
  }

  #readHeader(parser: FrameParser): number {
    const header = parser.take(protocolHeader.length);
    if (!header) return 0;
    if (!acceptedHeaders.has(header.toString('hex'))) {
      // AMQP: a server answers a header that it can't serve with one that it can.
      this.#toClient.send(protocolHeader);
      throw new ProtocolError(
        `it began with the bytes ${header.toString('hex')}, and not with AMQP 0-9-1's header`,
      );
    }
    this.#hasHeader = true;
    this.#toBroker.send(header);
    return header.length;
  }

  #step(parser: FrameParser, assembler: Assembler, side: 'fromClient' | 'fromBroker'): number {
    const frame = parser.next();
    const item = frame && assembler.take(frame);
    if (!item || this.client?.isDoomed) return frame?.length ?? 0;
    if (side === 'fromBroker' || !(item instanceof Content)) this.#route(item, side);
    else this.#alarm.publish(this.#capabilities['connection.blocked'] === true, () => this.#publish(item));
    return frame.length;
  }

  /** After an alarm it runs outside the pipe, where nothing else would catch a protocol error. */
  #publish(content: Content): void {
    try {
      if (!this.#isOver) this.#route(content, 'fromClient');
    } catch (error) {
      this.#fail(`the client: ${messageOf(error)}`);
    }
  }

  #route(item: Frame | Content, side: 'fromClient' | 'fromBroker'): void {
    const first = item instanceof Content ? item.method : item;
    const number = channelOf(first);
    const method = methodOf(first);
    if (number === 0) this.#follow(method, first);
    else if (method === Method.channelOpen && this.client)
      this.#channels.set(number, new ProxiedChannel(number, this.#ends(this.client)));

    const channel = this.#channels.get(number);
    const outlet = side === 'fromClient' ? this.#toBroker : this.#toClient;
    if (channel) channel[side](item);
    else
      for (const frame of item instanceof Content ? [first, item.header.frame, ...item.bodies] : [item])
        outlet.send(frame);
    if (method === Method.channelCloseOk) this.#channels.delete(number);
  }

  /** The connection's own methods. */
  #follow(method: number, frame: Frame): void {
    if (method === Method.startOk) {
      const hello = readHello(frame);
      this.#capabilities = hello.capabilities;
      this.#identify(hello);
    } else if (method === Method.tuneOk) {
      const fields = argumentsOf(frame);
      fields.short();
      this.#frameMax = Math.min(fields.long() || greatestFrameMax, greatestFrameMax);
      this.#pipes.toBroker.parser.maxPayloadBytes = this.#frameMax;
    } else if (method === Method.openOk) {
      this.isOpen = true;
      clearTimeout(this.#timer);
    } else if (method === Method.connectionClose) {
      this.#isClosing = true;
      for (const channel of this.#channels.values()) channel.close(true);
    }
  }

  #ends(client: Client): ChannelEnds {
    return {
      client,
      frameMax: this.#frameMax,
      toBroker: (frame) => this.#toBroker.send(frame),
      toClient: (frame) => this.#toClient.send(frame),
      ...this.#held,
      conclude: (hit, isOnRow) => hit && this.#conclude(client, hit, isOnRow),
    };
  }

  #conclude(client: Client, hit: Hit, isOnRow = false): void {
    const { id, aftermath } = hit;
    if (aftermath === 'reset' || aftermath === 'close') return this.sever(aftermath, id, Flag.atStep);
    if (!isOnRow) for (const fault of firedOn(hit)) client.fired(fault, Flag.atStep);
    if (aftermath !== 'kill') return;
    // The Simulation does the killing, as soon as it sees the hit.
    client.isDoomed = true;
    client.reporter.batcher.flush();
    this.#timer = setTimeout(() => {
      client.isDoomed = false;
      this.sever('reset', '');
    }, doomTimeoutMs);
  }

  #closeInOrder(socket: Socket): void {
    this.#toClient.send(connectionCloseFrame(connectionForced, 'CONNECTION_FORCED - closed by EventSim'));
    this.#toClient.flush();
    // The client's close-ok needs a socket to go to.
    setTimeout(() => endGently(socket), 200).unref();
  }

  #fail(problem: string): void {
    if (this.#isOver) return;
    this.#hooks.onProblem(problem);
    this.#end(endGently);
  }

  /** The broker's side always ends gently, so that every step that we noted does reach it. */
  #end(endClient: (socket: Socket) => void, fault?: string, flags = 0): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#timer);
    for (const pipe of Object.values(this.#pipes)) pipe.stop();
    this.#alarm.stop();
    const wasOrderly = fault === undefined && (this.#isClosing || !this.isOpen);
    // What a dead client had in hand stays in flight, for the kill's report.
    for (const channel of this.#channels.values())
      channel.close(wasOrderly || fault !== undefined, !wasOrderly);
    if (fault && !this.isOpen) this.client?.fired(fault);
    else if (fault !== undefined) this.client?.severed(fault, flags);
    else if (!wasOrderly) this.client?.severed(this.heldUpBy ?? '', Flag.aftereffect);
    for (const outlet of [this.#toBroker, this.#toClient]) outlet.flush();
    endGently(this.#toBroker.socket);
    endClient(this.#toClient.socket);
    if (this.client) this.client.connections--;
    this.#hooks.onEnded(this, wasOrderly);
  }
}
