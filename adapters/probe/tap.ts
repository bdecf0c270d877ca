import type { Message } from '../../base/messages/message-variables.js';
import type { Step } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { type Hit, isExclusive } from '../faults/active.js';
import { blockFor } from '../faults/pause.js';
import type { MessageStep } from '../faults/behavior.js';
import { faultsFiredBy, type HeldMessages } from '../faults/held-messages.js';
import type { ObservationContext } from '../core/lineage.js';
import type { Reporter } from '../core/reporter.js';
import type { AdapterAgent } from '../agent/adapter-agent.js';
import { type RawChannel, writeFramesNow } from './amqplib-internals.js';
import { outsideHandlers } from './context.js';
import { checkDueWork } from './work.js';

type Direction = 'publishes' | 'deliveries';

/** What all the observed AMQP channels of one process share. */
export interface SharedProbeState {
  agent: AdapterAgent;
  reporter: Reporter;
  held: Record<Direction, HeldMessages>;
  /** True if the Simulation started this process, which then has a process group of its own. */
  inTestbed: boolean;
  warn: (error: unknown) => void;
}

/** How long a kill waits for the broker to read. The kill resets the socket, and unread bytes may then be discarded. */
const readTimeMs = 200;

let tapCount = 0;
/** By connection, the open AMQP channels that have held a message. */
const holdingTaps = new WeakMap<object, Set<Tap>>();

/** One AMQP channel that the probe has tapped. `Publishing` and `Consuming` use it to record steps and to apply faults. */
export class Tap {
  readonly channel: RawChannel;
  readonly reporter: Reporter;
  component: string;
  isClosed = false;
  /** Whether a message has been published or delivered on it. */
  hasTraffic = false;
  readonly #shared: SharedProbeState;
  readonly #number = ++tapCount;

  constructor(channel: RawChannel, component: string, shared: SharedProbeState) {
    this.channel = channel;
    this.component = component;
    this.reporter = shared.reporter;
    this.#shared = shared;
  }

  /**
   * Runs some of the probe's own code, and keeps any error from reaching the program. An error leaves a gap in the
   * numbering of observations, so that the ledger knows that something went unobserved.
   */
  safely<Result>(action: () => Result): Result | undefined {
    try {
      return outsideHandlers(action);
    } catch (error) {
      this.#shared.warn(error);
      this.reporter.batcher.skip();
      return undefined;
    }
  }

  get isHoldingPublishes(): boolean {
    return !this.#shared.held.publishes.isEmpty;
  }

  observationContext(): ObservationContext {
    this.hasTraffic = true;
    this.reporter.host(this.component);
    return this.#shared.agent.observationContext(this.reporter, this.component);
  }

  hit(step: Step, row: Observation, allows?: MessageStep['allows'], message?: Message): Hit | undefined {
    return this.#shared.agent.hit(this.reporter, step, row, allows, message);
  }

  /** Like `hit`, but also marks the row if the fault withholds the message or kills the process. */
  hitAndMark(
    step: Step,
    row: Observation,
    allows?: MessageStep['allows'],
    message?: Message,
  ): Hit | undefined {
    const hit = this.hit(step, row, allows, message);
    if (hit && isExclusive(hit)) row.fault = hit.id;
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
      this.#shared.held[direction].pass({ channel: this.#number, row, bodyBytes }, hit, (wasOvertaken) => {
        if (hit && wasOvertaken) this.#fired(hit.id);
        send();
      }),
    );
  }

  release(...directions: Direction[]): void {
    for (const direction of directions)
      this.#shared.held[direction].release(({ channel }) => channel === this.#number);
  }

  closed(): void {
    this.isClosed = true;
    holdingTaps.get(this.channel.connection)?.delete(this);
    this.release('publishes', 'deliveries');
  }

  /**
   * Call this after a step has been recorded. It records the faults that the row does not name, and carries out a kill.
   */
  finishHit(hit: Hit | undefined, row: Observation): void {
    if (hit && !isExclusive(hit) && row.keys.length > 0) for (const id of faultsFiredBy(hit)) this.#fired(id);
    if (hit?.afterwards !== 'kill') return;
    // Handlers that came in the same read may have returned, and not yet been noted as finished.
    checkDueWork();
    writeFramesNow(this.channel);
    // Blocking the thread keeps the program from getting past this step while the broker reads.
    blockFor(readTimeMs);
    process.kill(this.#shared.inTestbed ? 0 : process.pid, 'SIGKILL');
  }

  /** For a step that leaves no row of its own to name the fault. Only a kill can hit such a step in the probe. */
  killIfHit(step: Step, row: Observation, allows?: MessageStep['allows']): void {
    this.safely(() => {
      const hit = this.hit(step, row, allows);
      if (hit) this.#fired(hit.id);
      this.finishHit(hit, row);
    });
  }

  #fired(fault: string): void {
    this.reporter.note(this.component, { kind: 'faulted', fault, flags: Flag.atStep });
  }

  /**
   * The program believes that a held publish has been sent, so it is released before the program closes the connection.
   */
  #releaseBeforeClose(): void {
    const { connection } = this.channel;
    const known = holdingTaps.get(connection);
    if (known) return void known.add(this);
    const taps = new Set<Tap>([this]);
    holdingTaps.set(connection, taps);
    const { close } = connection;
    connection.close = (...args) => {
      for (const tap of taps) tap.release('publishes');
      writeFramesNow(this.channel);
      return close.apply(connection, args);
    };
  }
}
