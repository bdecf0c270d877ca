import { parse } from 'lossless-json';
import { InputError, messageOf } from '../../../base/errors.js';
import { filledLinesOf, lineBreak, type LongText } from '../../../base/files/long-text.js';
import type { Sequence } from '../../../base/files/scratch-list.js';

export interface Body {
  text: string;
  /** Its line in the file, or its number. */
  line: number;
}

/**
 * Some items of a long array, as an array of their own. A `0` stands for the items before them, and another for those
 * after them. So the parts are all valid JSON just if the whole is, and the first that is not has the same mistake.
 */
interface Part {
  source: string;
  firstLine: number;
  isFirst: boolean;
  isLast: boolean;
}

/** Cuts an array after the last comma between its items in each piece of the text. */
function* partsOf(text: LongText): Generator<Part> {
  let [held, firstLine, isFirst] = ['', 1, true];
  let [depth, isInString, isEscaped, hasEnded] = [0, false, false, false];
  const part = (own: string, isLast: boolean): Part => ({
    source: `${isFirst ? '' : '[0,'}${own}${isLast ? '' : '0]'}`,
    firstLine,
    isFirst,
    isLast,
  });
  for (const piece of text) {
    let [cut, at] = [0, 0];
    for (; at < piece.length && !hasEnded; at++) {
      const char = piece[at];
      if (isEscaped) isEscaped = false;
      else if (char === '"') isInString = !isInString;
      else if (isInString) isEscaped = char === '\\';
      else if (char === '[' || char === '{') depth++;
      else if (char === ']' || char === '}') hasEnded = --depth === 0;
      else if (char === ',' && depth === 1) cut = at + 1;
    }
    if (cut > 0) {
      const own = held + piece.slice(0, cut);
      yield part(own, false);
      [held, firstLine, isFirst] = ['', firstLine + own.split(lineBreak).length - 1, false];
    }
    held += piece.slice(cut);
    // Text after the array's end makes the last part invalid, whatever else follows.
    if (/[^ \t\r\n]/.test(piece.slice(at))) break;
  }
  yield part(held, true);
}

/** The items of a text that begins as an array, or undefined if it is not valid JSON. */
function parsed(text: string): unknown[] | undefined {
  try {
    return JSON.parse(text) as unknown[];
  } catch {
    return undefined;
  }
}

/** JSON.parse doesn't always say where the mistake is. */
function mistakeIn({ source, firstLine }: Part, path: string): InputError {
  let reason = 'It is not JSON';
  try {
    parse(source, null, { onDuplicateKey: () => undefined });
  } catch (error) {
    reason = messageOf(error);
  }
  const [suffix = '', position = 0] = / at position (\d+)$/.exec(reason) ?? [];
  const line = firstLine + source.slice(0, Number(position)).split(lineBreak).length - 1;
  return new InputError(`${path}:${line}: The array is not valid JSON: ${reason.replace(suffix, '')}.`);
}

function itemsIn({ source, firstLine, isFirst, isLast }: Part): Body[] {
  const items: Body[] = [];
  let [depth, line, start] = [0, firstLine, 0];
  let item: Body | undefined;
  for (const { 0: token, index } of source.matchAll(
    /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},]|\r\n?|\n|[ \t]+|[^\s"[\]{},]+/g,
  )) {
    if (token === ']' || token === '}') depth--;
    const endsItem = depth === 0 || (depth === 1 && token === ',');
    if (endsItem || token.trim() === '') {
      if (item) item.text += source.slice(start, index);
      start = index + token.length;
      if (endsItem) item = undefined;
      if (/^[\r\n]/.test(token)) line++;
    } else if (!item) items.push((item = { text: '', line }));
    if (token === '[' || token === '{') depth++;
  }
  return items.slice(isFirst ? 0 : 1, isLast ? undefined : -1);
}

function beginsAsArray(text: LongText): boolean {
  for (const piece of text) if (piece.trim() !== '') return piece.trimStart().startsWith('[');
  return false;
}

/**
 * The items of a file that is one JSON array, each as it is written, less the white space between its tokens.
 * Undefined for any other file, such as one with an array on each of its lines.
 */
export function itemsOfArray(text: LongText, path: string): Sequence<Body> | undefined {
  if (!beginsAsArray(text)) return undefined;
  let length = 0;
  for (const part of partsOf(text)) {
    const items = parsed(part.source);
    if (!items) {
      const [first] = filledLinesOf(text);
      if (parsed(first?.text.trimStart() ?? '')) return undefined;
      throw mistakeIn(part, path);
    }
    length += items.length - Number(!part.isFirst) - Number(!part.isLast);
  }
  return {
    length,
    *[Symbol.iterator]() {
      for (const part of partsOf(text)) yield* itemsIn(part);
    },
  };
}
