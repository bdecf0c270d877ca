interface Held {
  fault: string;
  channel: number;
  bytes: number;
  timer: NodeJS.Timeout;
  release: () => void;
}

const maxHeldBytes = 64 * 2 ** 20;
/** What holding a message costs beside its body, which keeps a whole socket read alive. */
const bytesPerMessage = 4096;

/** The delayed messages of one direction of a connection. Past its bound, the oldest go early. */
export class Holding {
  readonly #held = new Set<Held>();
  #bytes = 0;

  hold(
    message: { fault: string; channel: number; bodyBytes: number; delayMs: number },
    release: () => void,
  ): void {
    const { fault, channel, bodyBytes, delayMs } = message;
    const timer = setTimeout(() => this.#release(held), delayMs);
    const held: Held = { fault, channel, bytes: bodyBytes + bytesPerMessage, timer, release };
    this.#held.add(held);
    this.#bytes += held.bytes;
    for (const oldest of this.#held) {
      if (this.#bytes <= maxHeldBytes) break;
      this.#release(oldest);
    }
  }

  release(which: (held: Pick<Held, 'fault' | 'channel'>) => boolean = () => true): void {
    for (const held of this.#held) if (which(held)) this.#release(held);
  }

  #release(held: Held): void {
    clearTimeout(held.timer);
    this.#held.delete(held);
    this.#bytes -= held.bytes;
    held.release();
  }
}
