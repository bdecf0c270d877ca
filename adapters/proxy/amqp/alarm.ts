import { EventEmitter } from 'node:events';
import { Method } from '../../../rabbitmq/model/methods.js';
import type { Relay } from '../relay/relay.js';
import { shortString } from './wire/fields.js';
import { send } from './wire/message.js';
import { heartbeatFrame, methodFrame } from './wire/method-frames.js';

const heartbeatEveryMs = 400;

/**
 * Imitates a broker's resource alarm on one connection. As in RabbitMQ, the connection is blocked only when it
 * publishes, and from then on nothing that it sends is read.
 */
export class Alarm {
  readonly #relay: Relay;
  /** Each fault that has raised the alarm is one listener. */
  readonly #faults = new EventEmitter<{ blocked: [] }>().setMaxListeners(0);
  /** Set while the connection is blocked. */
  #unblock: (() => void) | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(relay: Relay) {
    this.#relay = relay;
  }

  get isRaised(): boolean {
    return this.#faults.listenerCount('blocked') > 0;
  }

  /** Raises the alarm until the returned function is called. */
  raise(onBlocked: () => void): () => void {
    this.#faults.on('blocked', onBlocked);
    return () => {
      this.#faults.off('blocked', onBlocked);
      if (!this.isRaised) this.#unblock?.();
    };
  }

  /**
   * Calls `forward` for a publish, either now or when the alarm is over.
   *
   * @param shouldNotify Whether the client has said that it understands connection.blocked.
   */
  publish(shouldNotify: boolean, forward: () => unknown): void {
    if (!this.isRaised || this.#unblock) return void forward();
    const { toServer, toClient } = this.#relay;
    this.#faults.emit('blocked');
    if (shouldNotify) send(toClient.outlet, methodFrame(0, Method.blocked, shortString('low on memory')));
    const resume = toServer.stall(() => {});
    // A broker in alarm expects no heartbeats from a blocked client. The real broker still does, so we send them.
    this.#heartbeat = setInterval(() => send(toServer.outlet, heartbeatFrame), heartbeatEveryMs);
    this.#unblock = () => {
      this.stop();
      if (shouldNotify) send(toClient.outlet, methodFrame(0, Method.unblocked));
      forward();
      resume();
    };
  }

  /** Ends the alarm now, whichever faults raised it. */
  clear(): void {
    this.#faults.removeAllListeners();
    this.#unblock?.();
  }

  /** Stops the heartbeats, and forgets the publish that was waiting. */
  stop(): void {
    clearInterval(this.#heartbeat);
    this.#unblock = undefined;
  }
}
