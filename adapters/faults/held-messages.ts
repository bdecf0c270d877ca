import type { Observation } from '../../schemas/observation.js';
import type { Hit } from './active.js';
import type { Hold } from './behavior.js';

export interface MessageSummary {
  channel: number;
  row: Pick<Observation, 'queue' | 'exchange' | 'routingKey'>;
  bodyBytes: number;
}

type Send = (wasOvertaken: boolean) => void;

/** One message that is being held. `fault` is the id of the fault whose end releases it. */
interface Held {
  fault: string;
  channel: number;
  lane: Lane;
  hold: Hold;
  bytes: number;
  overtakenBy: number;
  timer?: NodeJS.Timeout;
  send: Send;
}

/** The held messages of one queue or route on one AMQP channel. Order matters only within a lane. */
interface Lane {
  name: string;
  size: number;
  /** The messages that must leave in order. Only the first has its timer running. */
  line: Set<Held>;
  /** The fault that last added to the line. Messages that merely queue up behind the line are released with it. */
  lineFault: string;
  awaitingOvertakers: Set<Held>;
}

const maxHeldBytes = 64 * 2 ** 20;
/** What a held message is assumed to cost besides its body. Even a small one keeps a whole socket read in memory. */
const bytesPerMessage = 4096;

/** The messages that faults are holding back in one direction. If they take too much memory, the oldest go early. */
export class HeldMessages {
  readonly #held = new Set<Held>();
  readonly #lanes = new Map<string, Lane>();
  #bytes = 0;

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  /**
   * Calls `send` now, or later if the hit holds the message or it has to queue behind messages that are held in order.
   */
  pass({ channel, row, bodyBytes }: MessageSummary, hit: Hit | undefined, send: Send): void {
    if (!hit?.hold && this.isEmpty) return send(false);
    const name = `${channel} ${row.queue || row.exchange || row.routingKey}`;
    const lane = this.#lanes.get(name) ?? {
      name,
      size: 0,
      line: new Set(),
      lineFault: '',
      awaitingOvertakers: new Set(),
    };
    const hold = hit?.hold ?? (lane.line.size > 0 ? { ms: 0, keepsOrder: true } : undefined);
    if (!hold) {
      send(false);
      for (const held of lane.awaitingOvertakers)
        if (++held.overtakenBy >= (held.hold.behind ?? 0)) this.#release(held);
      return;
    }

    const fault = hit?.hold ? hit.id : lane.lineFault;
    const held: Held = {
      fault,
      channel,
      lane,
      hold,
      bytes: bodyBytes + bytesPerMessage,
      overtakenBy: 0,
      send,
    };
    this.#lanes.set(name, lane);
    this.#held.add(held);
    this.#bytes += held.bytes;
    lane.size++;
    if (hold.behind) lane.awaitingOvertakers.add(held);
    if (hold.keepsOrder) {
      lane.line.add(held);
      lane.lineFault = fault;
    }
    if (!hold.keepsOrder || lane.line.size === 1) this.#startTimer(held);
    for (const oldest of this.#held) {
      if (this.#bytes <= maxHeldBytes) break;
      this.#release(oldest);
    }
  }

  release(which: (held: Pick<Held, 'fault' | 'channel'>) => boolean): void {
    for (const held of this.#held) if (which(held)) this.#release(held);
  }

  #startTimer(held: Held): void {
    // Even an endless hold gets a timer, of the greatest length that Node allows, so that it keeps the process alive.
    held.timer ??= setTimeout(() => this.#release(held), Math.min(held.hold.ms, 2 ** 31 - 1));
  }

  #release(held: Held): void {
    const { lane } = held;
    clearTimeout(held.timer);
    this.#held.delete(held);
    this.#bytes -= held.bytes;
    lane.awaitingOvertakers.delete(held);
    lane.line.delete(held);
    if (--lane.size === 0) this.#lanes.delete(lane.name);
    const [next] = lane.line;
    if (next) this.#startTimer(next);
    held.send(held.overtakenBy > 0);
  }
}

/** Returns the faults that have fired as soon as they hit. A reorder fires only later, if the message is overtaken. */
export const faultsFiredBy = ({ ids, id, hold }: Hit): string[] =>
  hold?.behind ? ids.filter((other) => other !== id) : ids;

/**
 * Returns the time to record for a delivery that a fault has held. The wait of `slow` imitates work, so it counts as
 * time in the consumer. Any other wait counts as time in transit.
 */
export function receivedAtMs({ timeMs }: Observation, { hold }: Hit, nowMs: number): number {
  return hold?.keepsOrder && hold.ms < Infinity ? Math.max(timeMs, nowMs - hold.ms) : nowMs;
}
