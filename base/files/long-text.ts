/**
 * A text in pieces, which can be gone through any number of times. A piece may end anywhere between two characters, but
 * the first is long enough to show how the text begins.
 */
export type LongText = Iterable<string> & object;

export const lineBreak = /\r\n?|\n/;

export interface Line {
  text: string;
  /** Its number, from 1. */
  line: number;
}

/** The lines that have more than white space. */
export function* filledLinesOf(source: LongText): Generator<Line> {
  let [rest, line, isAfterReturn] = ['', 1, false];
  for (const piece of source) {
    const [first = '', ...others] = piece
      .slice(Number(isAfterReturn && piece.startsWith('\n')))
      .split(lineBreak);
    isAfterReturn = piece.endsWith('\r');
    rest += first;
    for (const next of others) {
      if (rest.trim() !== '') yield { text: rest, line };
      rest = next;
      line++;
    }
  }
  if (rest.trim() !== '') yield { text: rest, line };
}

/** Whether the text has more than `most` lines that aren't empty. Counting is far cheaper than parsing a file that is too long. */
export function hasMoreLines(source: LongText, most: number): boolean {
  let [count, before] = [0, '\n'];
  for (const piece of source) {
    const [text, lineStart] = [before + piece, /[\r\n][^\r\n]/g];
    while (lineStart.test(text)) if (++count > most) return true;
    before = text.slice(-1);
  }
  return false;
}
