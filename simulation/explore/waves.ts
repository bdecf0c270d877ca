import { nowMs, until } from '../../base/clock.js';
import type { TrafficParts } from '../run/experiment.js';
import { areStored } from '../run/stores/are-stored.js';

const leastRate = 100;
/** A wait for a wave ends this long after its limit for silence, even if something still moves. */
const graceMs = 5000;

/** Sends a run's workload a few events at a time, and says when those are done. */
export class Waves {
  sent = 0;
  readonly #parts: TrafficParts;
  readonly #shortfalls = new Set<string>();

  constructor(parts: TrafficParts) {
    this.#parts = parts;
  }

  /** How many events can still be sent. None can once the traffic has fallen short, or was aborted. */
  get left(): number {
    const { testbed, aborted } = this.#parts;
    return this.#shortfalls.size > 0 || aborted.aborted ? 0 : testbed.workload.events.length - this.sent;
  }

  /** Resolves with the keys of the events. */
  async send(count: number): Promise<string[]> {
    const { testbed, emitter } = this.#parts;
    const events = testbed.workload.events.slice(this.sent, this.sent + count);
    this.sent += events.length;
    const rate = Math.max(leastRate, 10 * count, testbed.scenario.workload?.rate ?? 0);
    const shortfall = await emitter.emit(events, rate, testbed.signal);
    if (shortfall !== undefined) this.#shortfalls.add(shortfall);
    return events.flatMap(({ keys }) => keys);
  }

  /** Resolves with true when these events are done and all instances are up, and with false if nothing moves for so long. */
  async finish(keys: readonly string[], silenceMs: number): Promise<boolean> {
    const { testbed, watch, injector } = this.#parts;
    const { system, monitor, signal } = testbed;
    const startMs = nowMs();
    let isDone = false;
    async function isOver(): Promise<boolean> {
      await system.flush();
      watch.refresh(nowMs());
      isDone =
        !monitor.ledger.hasInFlight &&
        !system.fleet.isRecovering &&
        keys.every((key) => monitor.ledger.has(key) && !watch.tracker.open.has(key));
      const movedAtMs = Math.max(startMs, watch.activeAtMs, injector.changedAtMs, system.heldUpUntilMs);
      return isDone || nowMs() - movedAtMs > silenceMs;
    }
    await until(isOver, { timeoutMs: silenceMs + graceMs, everyMs: 8, signal });
    return isDone;
  }

  /**
   * Like `finish`, and the events must also be in the stores of the ends that handled them. An ack alone would let the next
   * fault restart a worker whose background loop has died, and so mend it.
   */
  async reachStores(keys: readonly string[], silenceMs: number): Promise<boolean> {
    if (!(await this.finish(keys, silenceMs))) return false;
    const { testbed, watch } = this.#parts;
    return until(() => areStored(keys, testbed, watch), {
      timeoutMs: silenceMs,
      everyMs: 50,
      signal: testbed.signal,
    });
  }

  /** Resolves with the reasons why the traffic fell short, as `runTraffic` does. */
  async end(): Promise<string[]> {
    await this.#parts.testbed.system.flush();
    return [...this.#shortfalls];
  }
}
