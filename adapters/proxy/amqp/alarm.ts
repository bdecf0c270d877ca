import { Method } from '../../../rabbitmq/model/methods.js';
import type { Outlet, Pipe } from '../relay/pipe.js';
import { shortString } from './wire/fields.js';
import { heartbeatFrame, methodFrame } from './wire/method-frames.js';

const heartbeatEveryMs = 400;

/** A broker's resource alarm, for one connection: from its first publish on, nothing that it sends is read. */
export class Alarm {
  readonly #pipe: Pipe;
  readonly #toBroker: Outlet;
  readonly #toClient: Outlet;
  readonly #raised = new Set<() => void>();
  #unblock: (() => void) | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(pipe: Pipe, toBroker: Outlet, toClient: Outlet) {
    this.#pipe = pipe;
    this.#toBroker = toBroker;
    this.#toClient = toClient;
  }

  /** Returns how to clear it. */
  raise(onBlocked: () => void): () => void {
    this.#raised.add(onBlocked);
    return () => {
      this.#raised.delete(onBlocked);
      if (this.#raised.size === 0) this.#unblock?.();
    };
  }

  /** Passes a publish now, or when the alarm is over. `isTold`: the client said that it understands the notice. */
  publish(isTold: boolean, pass: () => unknown): void {
    if (this.#raised.size === 0 || this.#unblock) return void pass();
    for (const onBlocked of this.#raised) onBlocked();
    if (isTold) this.#toClient.send(methodFrame(0, Method.blocked, shortString('low on memory')));
    const resume = this.#pipe.stall(() => {});
    // A broker in alarm doesn't miss the heartbeats that it isn't reading. The real one is not in alarm.
    this.#heartbeat = setInterval(() => this.#toBroker.send(heartbeatFrame), heartbeatEveryMs);
    this.#unblock = () => {
      this.stop();
      if (isTold) this.#toClient.send(methodFrame(0, Method.unblocked));
      pass();
      resume();
    };
  }

  /** Ends it now, whoever raised it. */
  clear(): void {
    this.#raised.clear();
    this.#unblock?.();
  }

  stop(): void {
    clearInterval(this.#heartbeat);
    this.#unblock = undefined;
  }
}
