import { nowMs } from '../../runtime/clock.js';
import type { Step } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import type { Hit } from '../faults/active.js';
import type { Observer } from '../lineage.js';
import type { Reporter } from '../reporter.js';
import type { Station } from '../station.js';
import { type RawChannel, writeFramesNow } from './amqplib-internals.js';
import { outsideHandlers } from './context.js';

/** What the probe of a whole process offers each AMQP channel. */
export interface Host {
  station: Station;
  reporter: Reporter;
  /** The Simulation started this process, in a process group of its own. */
  inTestbed: boolean;
  warn: (error: unknown) => void;
}

/** A killed process resets its socket, and the broker may then discard what it has not yet read. */
const readTimeMs = 200;

/** What the publishing and the consuming side of one observed AMQP channel share. */
export class Tap {
  readonly channel: RawChannel;
  readonly reporter: Reporter;
  component: string;
  readonly #host: Host;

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

  observer(): Observer {
    const { identity, batcher } = this.reporter;
    this.reporter.host(this.component);
    const { reader } = this.#host.station;
    return { identity, reader, component: this.component, number: batcher.next, timeMs: nowMs() };
  }

  hit(step: Step, row: Observation): Hit | undefined {
    const occasion = { step, component: row.component, from: row.peer, keys: row.keys };
    return this.#host.station.faults.hit(occasion, nowMs());
  }

  /** Marks the row with the fault that hits it, if any does. */
  expose(step: Step, row: Observation): Hit | undefined {
    const hit = this.hit(step, row);
    if (hit) row.fault = hit.id;
    if (hit?.copies === 0) row.flags |= Flag.withheld;
    return hit;
  }

  /** Once the step that was hit has been observed. */
  conclude(hit: Hit | undefined): void {
    if (hit?.aftermath !== 'kill') return;
    writeFramesNow(this.channel);
    // Blocking is what holds the program at this very step.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, readTimeMs);
    process.kill(this.#host.inTestbed ? 0 : process.pid, 'SIGKILL');
  }
}
