import type { Message } from '../../base/messages/message-variables.js';
import type { Step } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import type { Hit } from '../faults/active.js';
import { blockFor } from '../faults/pause.js';
import type { MessageStep } from '../faults/behavior.js';
import { firedOn, type Holding } from '../faults/holding.js';
import type { Observer } from '../core/lineage.js';
import type { Reporter } from '../core/reporter.js';
import type { AdapterAgent } from '../agent/adapter-agent.js';
import { type RawChannel, writeFramesNow } from './amqplib-internals.js';
import { outsideHandlers } from './context.js';
import { checkDue } from './work.js';

type Direction = 'publishes' | 'deliveries';

/** What the probe of a whole process offers each AMQP channel. */
export interface Host {
  agent: AdapterAgent;
  reporter: Reporter;
  held: Record<Direction, Holding>;
  /** The Simulation started this process, in a process group of its own. */
  inTestbed: boolean;
  warn: (error: unknown) => void;
}

/** A killed process resets its socket, and the broker may then discard what it has not yet read. */
const readTimeMs = 200;

let tapCount = 0;
/** By connection, the open AMQP channels that have held a message. */
const holders = new WeakMap<object, Set<Tap>>();

/** What the publishing and the consuming side of one observed AMQP channel share. */
export class Tap {
  readonly channel: RawChannel;
  readonly reporter: Reporter;
  component: string;
  isClosed = false;
  /** Whether a message has been published or delivered on it. */
  hasTraffic = false;
  readonly #host: Host;
  readonly #number = ++tapCount;

  constructor(channel: RawChannel, component: string, host: Host) {
    this.channel = channel;
    this.component = component;
    this.reporter = host.reporter;
    this.#host = host;
  }

  /** Our own failure must never reach the program. It leaves a gap, and so is not taken for silence. */
  safely<Result>(action: () => Result): Result | undefined {
    try {
      return outsideHandlers(action);
    } catch (error) {
      this.#host.warn(error);
      this.reporter.batcher.skip();
      return undefined;
    }
  }

  get isHoldingPublishes(): boolean {
    return !this.#host.held.publishes.isEmpty;
  }

  observer(): Observer {
    this.hasTraffic = true;
    this.reporter.host(this.component);
    return this.#host.agent.observer(this.reporter, this.component);
  }

  hit(step: Step, row: Observation, allows?: MessageStep['allows'], message?: Message): Hit | undefined {
    return this.#host.agent.hit(this.reporter, step, row, allows, message);
  }

  /** Marks the row with what a fault does to it, if any hits it. */
  expose(step: Step, row: Observation, allows?: MessageStep['allows'], message?: Message): Hit | undefined {
    const hit = this.hit(step, row, allows, message);
    if (hit && isOnRow(hit)) row.fault = hit.id;
    if (hit?.copies === 0) row.flags |= Flag.withheld;
    return hit;
  }

  /** Sends the message now, or when the faults let it go. */
  pass(
    direction: Direction,
    row: Observation,
    bodyBytes: number,
    hit: Hit | undefined,
    send: () => void,
  ): void {
    if (hit?.hold) this.#releaseBeforeClose();
    outsideHandlers(() =>
      this.#host.held[direction].pass({ channel: this.#number, row, bodyBytes }, hit, (wasOvertaken) => {
        if (hit && wasOvertaken) this.#fired(hit.id);
        send();
      }),
    );
  }

  release(...directions: Direction[]): void {
    for (const direction of directions)
      this.#host.held[direction].release(({ channel }) => channel === this.#number);
  }

  closed(): void {
    this.isClosed = true;
    holders.get(this.channel.connection)?.delete(this);
    this.release('publishes', 'deliveries');
  }

  /** Once the step that was hit has been observed. */
  conclude(hit: Hit | undefined, row: Observation): void {
    if (hit && !isOnRow(hit) && row.keys.length > 0) for (const id of firedOn(hit)) this.#fired(id);
    if (hit?.afterwards !== 'kill') return;
    // Handlers that came in the same read may have returned, and not yet been noted as finished.
    checkDue();
    writeFramesNow(this.channel);
    // Blocking is what holds the program at this very step.
    blockFor(readTimeMs);
    process.kill(this.#host.inTestbed ? 0 : process.pid, 'SIGKILL');
  }

  #fired(fault: string): void {
    this.reporter.note(this.component, { kind: 'faulted', fault, flags: Flag.atStep });
  }

  /** To the program a held publish is on its way, so closing the connection must not lose it. */
  #releaseBeforeClose(): void {
    const { connection } = this.channel;
    const known = holders.get(connection);
    if (known) return void known.add(this);
    const taps = new Set<Tap>([this]);
    holders.set(connection, taps);
    const { close } = connection;
    connection.close = (...args) => {
      for (const tap of taps) tap.release('publishes');
      writeFramesNow(this.channel);
      return close.apply(connection, args);
    };
  }
}

const isOnRow = ({ copies, afterwards }: Hit): boolean => copies === 0 || afterwards !== undefined;
