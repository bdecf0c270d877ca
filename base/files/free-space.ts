/** Where some bytes are in a file. */
export interface Extent {
  position: number;
  length: number;
}

/** Knows which parts of a file are unused. It gives out the first one that is large enough, so that the file stays short. */
export class FreeSpace {
  /** They are in order, and no two touch. */
  readonly #holes: Extent[] = [];
  /** From here on, all is unused. */
  #end = 0;

  claim(length: number): Extent {
    const index = this.#holes.findIndex((each) => each.length >= length);
    const hole = this.#holes[index];
    if (!hole) return { position: (this.#end += length) - length, length };
    const rest = { position: hole.position + length, length: hole.length - length };
    this.#holes.splice(index, 1, ...(rest.length > 0 ? [rest] : []));
    return { position: hole.position, length };
  }

  release({ position, length }: Extent): void {
    const index = this.#holes.findLastIndex((each) => each.position < position) + 1;
    const [before, after] = [this.#holes[index - 1], this.#holes[index]];
    const from = before && before.position + before.length === position ? before.position : position;
    const to = position + length + (after?.position === position + length ? after.length : 0);
    const [joinsBefore, joinsAfter] = [Number(from < position), Number(to > position + length)];
    const joined = to === this.#end ? [] : [{ position: from, length: to - from }];
    this.#holes.splice(index - joinsBefore, joinsBefore + joinsAfter, ...joined);
    if (to === this.#end) this.#end = from;
  }
}
