import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

type Halves = Partial<Record<string, number>>;
type Entry = [n: number, halves: Halves | null];

const maxWaiting = 100_000;
const compactAfterEntries = 10_000;

/**
 * Collects the two values, called halves, that a component needs for pair n. With a file, each half is saved before
 * its message is acked. The component then never has to hold a delivery unacked, which could fill its prefetch with
 * halves whose partners can't get in. Without a file, a crash loses every waiting half.
 */
export class Join {
  readonly #file: string | undefined;
  readonly #waiting = new Map<number, Halves>();
  #entries = 0;

  constructor(file?: string) {
    this.#file = file;
    if (file === undefined || !existsSync(file)) return;
    // Text after the last newline was cut short by a crash. Its message was never acked, so it will come again.
    for (const line of readFileSync(file, 'utf8').split('\n').slice(0, -1))
      this.#apply(JSON.parse(line) as Entry);
    this.#compact(file);
  }

  /** Adds a half, and returns the halves of pair n so far. Adding the same half again changes nothing. */
  add(n: number, side: string, value: number): Halves {
    const halves = { ...this.#waiting.get(n), [side]: value };
    this.#write([n, halves]);
    return halves;
  }

  /**
   * Call this only once the result has been sent. Until then, a redelivered half still finds its partner, and the
   * result is sent again.
   */
  forget(n: number): void {
    this.#write([n, null]);
  }

  #write(entry: Entry): void {
    this.#apply(entry);
    if (this.#file === undefined) return;
    appendFileSync(this.#file, `${JSON.stringify(entry)}\n`);
    if (++this.#entries > compactAfterEntries + this.#waiting.size) this.#compact(this.#file);
  }

  #apply([n, halves]: Entry): void {
    if (halves) this.#waiting.set(n, halves);
    else this.#waiting.delete(n);
    if (this.#waiting.size <= maxWaiting) return;
    const [oldest = n] = this.#waiting.keys();
    this.#waiting.delete(oldest);
  }

  #compact(file: string): void {
    writeFileSync(`${file}.new`, [...this.#waiting].map((entry) => `${JSON.stringify(entry)}\n`).join(''));
    renameSync(`${file}.new`, file);
    this.#entries = 0;
  }
}
