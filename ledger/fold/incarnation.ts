import type { Ending, ObservationBatch } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { Ranges } from './ranges.js';

const severity: Record<Ending, number> = { clean: 0, crashed: 1, stopped: 2, killed: 3 };

/** Below this, an apparent offset is the batch's time in transit, and correcting for it would add error. */
const leastOffsetMs = 50;

/** A break of a connection or an AMQP channel. */
export interface ConnectionBreak {
  /** The fault that did it, if any. */
  fault: string;
  timeMs: number;
  /** Why the broker closed it, if it was the broker that did. */
  reason?: string;
  /** It repeats an earlier close, for a publish that was sent before the client had heard of that. */
  isEcho?: boolean;
  /** Nothing broke. An auto-ack consumer left, and its library may have dropped what it had not yet handed over. */
  isLeave?: boolean;
  /** The client's socket just ended. */
  isHangUp?: boolean;
}

export type SavedIncarnation = Pick<
  Incarnation,
  'id' | 'components' | 'severs' | 'instance' | 'ending' | 'inFlight' | 'lastTrafficMs' | 'baseline'
> & {
  seen: Ranges['all'];
  total: number;
  leastDelayMs: number;
};

/** What is known of one start of one process, and of how much we have missed. */
export class Incarnation {
  readonly id: string;
  readonly seen = new Ranges();
  readonly components = new Set<string>();
  /** Where a connection or an AMQP channel broke under it: by observation number. */
  readonly severs = new Map<number, ConnectionBreak>();
  instance = '';
  ending: Ending | undefined;
  /** Tracked deliveries that were received and are not yet both settled and worked off. */
  inFlight = 0;
  /** By this incarnation's clock. */
  lastTrafficMs = -Infinity;
  /** Observations below this number were made before anyone was watching. */
  baseline = 0;
  #total = 0;
  #leastDelayMs = Infinity;

  constructor(id: string) {
    this.id = id;
  }

  static restore({ seen, total, leastDelayMs, ...rest }: SavedIncarnation): Incarnation {
    const incarnation = Object.assign(new Incarnation(rest.id), rest);
    for (const [from, to] of seen) incarnation.seen.add(from, to);
    incarnation.#total = total;
    incarnation.#leastDelayMs = leastDelayMs;
    return incarnation;
  }

  save(): SavedIncarnation {
    const { id, components, severs, instance, ending, inFlight, lastTrafficMs, baseline } = this;
    return {
      id,
      components,
      severs,
      instance,
      ending,
      inFlight,
      lastTrafficMs,
      baseline,
      seen: this.seen.all,
      total: this.#total,
      leastDelayMs: this.#leastDelayMs,
    };
  }

  /** Returns the ranges of the batch that had not been seen. */
  take(batch: ObservationBatch, arrivedAtMs: number, length: number): [from: number, to: number][] {
    const end = batch.first + length;
    this.instance = batch.instance;
    for (const component of batch.components) this.components.add(component);
    if (batch.ending && (!this.ending || severity[batch.ending] > severity[this.ending])) {
      this.ending = batch.ending;
    }
    if (batch.sentAtMs !== null)
      this.#leastDelayMs = Math.min(this.#leastDelayMs, arrivedAtMs - batch.sentAtMs);
    this.expect(end);
    return this.seen.add(batch.first, end);
  }

  watchFrom(baseline: number): void {
    this.baseline = baseline;
    this.seen.add(0, baseline);
    this.expect(baseline);
  }

  /** At least this many observations were made. */
  expect(total: number): void {
    this.#total = Math.max(this.#total, total);
  }

  /** How many observations it is known to have made. */
  get total(): number {
    return this.#total;
  }

  missing(total = 0): number {
    return Math.max(total, this.#total) - this.seen.size;
  }

  noteSever(number: number, { fault, timeMs, detail: reason, flags }: Observation): void {
    const sever: ConnectionBreak = { fault, timeMs };
    if (reason !== '') sever.reason = reason;
    if (reason !== '' && flags & Flag.aftereffect) sever.isEcho = true;
    if (flags & Flag.autoAck) sever.isLeave = true;
    if (flags & Flag.hungUp) sever.isHangUp = true;
    this.severs.set(number, sever);
  }

  /** The number of the first break after this observation. */
  breakAfter(number: number): number | undefined {
    const later = [...this.severs.keys()].filter((at) => at > number);
    return later.length > 0 ? later.reduce((a, b) => Math.min(a, b)) : undefined;
  }

  /** Whether a break came within a second of this step's end. The proxy's clock is the same for both. */
  brokeSoonAfter({ number, endMs }: { number: number; endMs: number }): boolean {
    const sever = this.severs.get(this.breakAfter(number) ?? -1);
    return sever !== undefined && sever.timeMs - endMs < 1000;
  }

  get died(): boolean {
    return this.ending !== undefined && this.ending !== 'clean';
  }

  /** One of its timestamps, on the clock of whoever received its batches. */
  corrected(timeMs: number): number {
    const offsetMs = this.#leastDelayMs;
    return Number.isFinite(offsetMs) && Math.abs(offsetMs) >= leastOffsetMs ? timeMs + offsetMs : timeMs;
  }
}
