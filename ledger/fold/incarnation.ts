import type { Ending, ObservationBatch } from '../../schemas/generated.js';
import { breakNoticeMs, Flag, type Observation } from '../../schemas/observation.js';
import { Ranges } from './ranges.js';

const severity: Record<Ending, number> = { clean: 0, crashed: 1, stopped: 2, killed: 3 };

/** A smaller clock offset is not corrected. It is probably just the time that the batches spend in transit. */
const leastOffsetMs = 50;
const maxRemembered = 1000;

/** A break of a connection or an AMQP channel. */
export interface ConnectionBreak {
  /** The id of the injected fault that broke it, or empty. */
  fault: string;
  timeMs: number;
  /** Why the broker closed it, if it was the broker that did. */
  reason?: string;
  /** This only repeats an earlier close, for a publish that the client sent before it had heard of that close. */
  isEcho?: boolean;
  /**
   * Nothing broke, but an auto-ack consumer left. Its library may have dropped messages that it had not yet handed
   * over.
   */
  isLeave?: boolean;
  /** The client's socket ended without an AMQP close, as happens when its process dies. */
  isHangUp?: boolean;
}

export type SavedIncarnation = Pick<
  Incarnation,
  'id' | 'components' | 'severs' | 'instance' | 'ending' | 'inFlight' | 'lastTrafficMs' | 'baseline'
> & {
  seen: Ranges['all'];
  total: number;
  leastDelayMs: number;
  isStalled?: boolean;
};

/**
 * One start of one process: what is known of it, and which of its observations have arrived. A restarted instance is a
 * new incarnation, and numbers its observations from zero again.
 */
export class Incarnation {
  readonly id: string;
  /** The numbers of the observations that have arrived. */
  readonly seen = new Ranges();
  readonly components = new Set<string>();
  /** The breaks of its connections and AMQP channels, by the number of the observation. The Tool stores this name. */
  readonly severs = new Map<number, ConnectionBreak>();
  instance = '';
  ending: Ending | undefined;
  /** How many of its deliveries are not yet both settled and finished by their handler. */
  inFlight = 0;
  /** When it last published or handled an event, by its own clock. */
  lastTrafficMs = -Infinity;
  /** Observations below this number were made before we began to watch, and do not count as missing. */
  baseline = 0;
  /** It runs, but its proxy sees no sign that it reads what it is sent with auto-ack. Only the Tool follows this. */
  isStalled = false;
  /** The highest number of any of its steps in the ledger. It is not saved, since restoring the steps gives it again. */
  lastStep = -1;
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
      isStalled: this.isStalled,
      seen: this.seen.all,
      total: this.#total,
      leastDelayMs: this.#leastDelayMs,
    };
  }

  /** Notes the arrival of a batch with `length` observations, and returns the ranges of their numbers that were new. */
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

  /** Notes that the process has made at least this many observations. */
  expect(total: number): void {
    this.#total = Math.max(this.#total, total);
  }

  /** How many observations it is known to have made. */
  get total(): number {
    return this.#total;
  }

  /** How many of its observations have not arrived. */
  missing(): number {
    return this.#total - this.seen.size;
  }

  noteBreak(number: number, { fault, timeMs, detail: reason, flags }: Observation): void {
    const connectionBreak: ConnectionBreak = { fault, timeMs };
    if (reason !== '') connectionBreak.reason = reason;
    if (reason !== '' && flags & Flag.aftereffect) connectionBreak.isEcho = true;
    if (flags & Flag.autoAck) connectionBreak.isLeave = true;
    if (flags & Flag.hungUp) connectionBreak.isHangUp = true;
    this.severs.set(number, connectionBreak);
  }

  /** Limits the memory of a process that runs for months: only its latest breaks and gaps are remembered. */
  forgetDistantPast(): void {
    for (const number of this.severs.keys()) {
      if (this.severs.size <= maxRemembered) break;
      this.severs.delete(number);
    }
    this.seen.add(0, this.seen.all.at(-maxRemembered - 1)?.[0] ?? 0);
  }

  /** The number of the observation of the first break that came after observation `number`. */
  breakAfter(number: number): number | undefined {
    const later = [...this.severs.keys()].filter((at) => at > number);
    return later.length > 0 ? later.reduce((a, b) => Math.min(a, b)) : undefined;
  }

  /** The number of the observation of the last break that came before observation `number`. */
  breakBefore(number: number): number | undefined {
    const earlier = [...this.severs.keys()].filter((at) => at < number);
    return earlier.length > 0 ? earlier.reduce((a, b) => Math.max(a, b)) : undefined;
  }

  /**
   * Whether a break came within a second of this step's end. One adapter timed both, so the clocks need no correction.
   */
  brokeSoonAfter({ number, endMs }: { number: number; endMs: number }): boolean {
    const connectionBreak = this.severs.get(this.breakAfter(number) ?? -1);
    return connectionBreak !== undefined && connectionBreak.timeMs - endMs < breakNoticeMs;
  }

  get died(): boolean {
    return this.ending !== undefined && this.ending !== 'clean';
  }

  /**
   * Converts one of its timestamps to our clock. The offset is the least delay that any of its batches appeared to
   * have.
   */
  corrected(timeMs: number): number {
    const offsetMs = this.#leastDelayMs;
    return Number.isFinite(offsetMs) && Math.abs(offsetMs) >= leastOffsetMs ? timeMs + offsetMs : timeMs;
  }
}
