import type { Observation } from '../../schemas/observation.js';
import type { Hit } from './active.js';
import type { Hold } from './behavior.js';

export interface MessageSummary {
  channel: number;
  row: Pick<Observation, 'queue' | 'exchange' | 'routingKey'>;
  bodyBytes: number;
}

type Send = (wasOvertaken: boolean) => void;

interface Held {
  fault: string;
  channel: number;
  lane: Lane;
  hold: Hold;
  bytes: number;
  passedBy: number;
  timer?: NodeJS.Timeout;
  send: Send;
}

/** The held messages among which order means something: those of one queue or route, on one AMQP channel. */
interface Lane {
  name: string;
  size: number;
  line: Set<Held>;
  lineFault: string;
  yielding: Set<Held>;
}

const maxHeldBytes = 64 * 2 ** 20;
/** What holding a message costs beside its body, which keeps a whole socket read alive. */
const bytesPerMessage = 4096;

/** The messages that faults keep back in one direction. Past its bound, the oldest go early. */
export class Holding {
  readonly #held = new Set<Held>();
  readonly #lanes = new Map<string, Lane>();
  #bytes = 0;

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  /** Sends the message now, or when its turn comes. */
  pass({ channel, row, bodyBytes }: MessageSummary, hit: Hit | undefined, send: Send): void {
    if (!hit?.hold && this.isEmpty) return send(false);
    const name = `${channel} ${row.queue || row.exchange || row.routingKey}`;
    const lane = this.#lanes.get(name) ?? {
      name,
      size: 0,
      line: new Set(),
      lineFault: '',
      yielding: new Set(),
    };
    const hold = hit?.hold ?? (lane.line.size > 0 ? { ms: 0, keepsOrder: true } : undefined);
    if (!hold) {
      send(false);
      for (const held of lane.yielding) if (++held.passedBy >= (held.hold.behind ?? 0)) this.#release(held);
      return;
    }

    const fault = hit?.hold ? hit.id : lane.lineFault;
    const held: Held = { fault, channel, lane, hold, bytes: bodyBytes + bytesPerMessage, passedBy: 0, send };
    this.#lanes.set(name, lane);
    this.#held.add(held);
    this.#bytes += held.bytes;
    lane.size++;
    if (hold.behind) lane.yielding.add(held);
    if (hold.keepsOrder) {
      lane.line.add(held);
      lane.lineFault = fault;
    }
    if (!hold.keepsOrder || lane.line.size === 1) this.#time(held);
    for (const oldest of this.#held) {
      if (this.#bytes <= maxHeldBytes) break;
      this.#release(oldest);
    }
  }

  release(which: (held: Pick<Held, 'fault' | 'channel'>) => boolean): void {
    for (const held of this.#held) if (which(held)) this.#release(held);
  }

  #time(held: Held): void {
    // The longest wait that a timer can take, so that a held message keeps its process alive.
    held.timer ??= setTimeout(() => this.#release(held), Math.min(held.hold.ms, 2 ** 31 - 1));
  }

  #release(held: Held): void {
    const { lane } = held;
    clearTimeout(held.timer);
    this.#held.delete(held);
    this.#bytes -= held.bytes;
    lane.yielding.delete(held);
    lane.line.delete(held);
    if (--lane.size === 0) this.#lanes.delete(lane.name);
    const [next] = lane.line;
    if (next) this.#time(next);
    held.send(held.passedBy > 0);
  }
}

/** A message that waited for others to pass it was reordered only if one did. */
export const firedOn = ({ ids, id, hold }: Hit): string[] =>
  hold?.behind ? ids.filter((other) => other !== id) : ids;

/** A slow consumer's wait stands for work, and any other for time on the way. */
export function receivedAtMs({ timeMs }: Observation, { hold }: Hit, nowMs: number): number {
  return hold?.keepsOrder && hold.ms < Infinity ? Math.max(timeMs, nowMs - hold.ms) : nowMs;
}
