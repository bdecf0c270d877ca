import type { LogEntry, Mark } from '../render/views.js';

const maxEntries = 2000;
const maxMarks = 300;

/**
 * Keeps the log of a live system, and its marks: the stretches of time in which a fault, a violation or a situation
 * lasted.
 */
export class Timeline {
  readonly log: LogEntry[] = [];
  readonly marks: Mark[] = [];
  /** The marks that have not ended yet, by their kind and id. */
  readonly #open = new Map<string, Mark>();
  #count = 0;

  open(kind: Mark['kind']): Mark[] {
    return [...this.#open.values()].filter((mark) => mark.kind === kind);
  }

  say(kind: LogEntry['kind'], text: string, atMs: number): void {
    if (this.log.push({ number: ++this.#count, atMs: Math.round(atMs), kind, text }) > maxEntries)
      this.log.shift();
  }

  /** Opens a mark and logs it. Does nothing if that mark is open already. */
  begin(kind: Mark['kind'], id: string, label: string, atMs: number): void {
    if (this.#open.has(kind + id) || this.#open.size >= maxMarks) return;
    const mark = { kind, label, fromMs: Math.round(atMs), toMs: null };
    this.#open.set(kind + id, mark);
    if (this.marks.push(mark) > maxMarks) this.marks.shift();
    this.say(kind, kind === 'violation' ? `Violated: ${label}` : label, atMs);
  }

  end(kind: Mark['kind'], id: string, atMs: number): void {
    const mark = this.#open.get(kind + id);
    if (!mark) return;
    this.#open.delete(kind + id);
    mark.toMs = Math.round(atMs);
    if (mark.toMs - mark.fromMs > 300 || kind === 'violation')
      this.say(kind, `${kind === 'violation' ? 'Holds again' : 'Ended'}: ${mark.label}`, atMs);
  }
}
