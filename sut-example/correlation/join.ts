import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';

type Halves = Partial<Record<string, number>>;
type Entry = [n: number, halves: Halves | null];

const maxWaiting = 100_000;
const compactAfterEntries = 10_000;

/**
 * Brings together the two values of pair n. With a file, a half is safe before it is acked, so the join never
 * holds a delivery and can't fill its prefetch with halves that wait for each other. Without one, a crash
 * forgets every half.
 */
export class Join {
  readonly #file: string | undefined;
  readonly #waiting = new Map<number, Halves>();
  #entries = 0;

  constructor(file?: string) {
    this.#file = file;
    if (file === undefined || !existsSync(file)) return;
    // What follows the last newline was cut short by a crash, and was never acked.
    for (const line of readFileSync(file, 'utf8').split('\n').slice(0, -1))
      this.#apply(JSON.parse(line) as Entry);
    this.#compact(file);
  }

  /** Returns the values so far. Giving the same half again changes nothing. */
  add(n: number, side: string, value: number): Halves {
    const halves = { ...this.#waiting.get(n), [side]: value };
    this.#write([n, halves]);
    return halves;
  }

  /** Once the result is safely sent. Until then, a redelivered half finds its partner and sends it again. */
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
