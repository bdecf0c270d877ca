import { nowMs } from '../../runtime/clock.js';
import type { Step } from '../../schemas/generated.js';
import { Flag, observation, type Observation } from '../../schemas/observation.js';
import type { Hit } from '../faults/active.js';
import type { Observer } from '../lineage.js';
import type { Reporter } from '../reporter.js';
import { type RawChannel, writeFramesNow } from './amqplib-internals.js';
import { outsideHandlers } from './context.js';

/** What the probe of a whole process offers each AMQP channel. */
export interface Host {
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
    const { identity, reader, batcher } = this.reporter;
    this.reporter.host(this.component);
    return { identity, reader, component: this.component, number: batcher.next, timeMs: nowMs() };
  }

  declare(fields: Pick<Observation, 'kind'> & Partial<Observation>): void {
    const { component, number, timeMs } = this.observer();
    this.reporter.batcher.add(observation({ ...fields, component, subject: number, timeMs }));
  }

  hit(step: Step, row: Observation): Hit | undefined {
    return this.reporter.faults.hit(
      { step, component: row.component, from: row.peer, keys: row.keys },
      row.timeMs,
    );
  }

  /** Marks the row with the fault that hits it, if any does. */
  expose(step: Step, row: Observation): Hit | undefined {
    const hit = this.hit(step, row);
    if (hit) row.fault = hit.id;
    if (hit?.withholds) row.flags |= Flag.withheld;
    return hit;
  }

  apply(hit: Hit | undefined, release: () => void = () => {}): void {
    hit?.fault.apply({ release, die: () => this.#die() });
  }

  #die(): void {
    writeFramesNow(this.channel);
    // Blocking is what holds the program at this very step.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, readTimeMs);
    process.kill(this.#host.inTestbed ? 0 : process.pid, 'SIGKILL');
  }
}
