import { parse } from 'lossless-json';
import { InputError, messageOf } from '../../../base/errors.js';

export interface Body {
  text: string;
  /** Its line in the file, or its number. */
  line: number;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** JSON.parse doesn't always say where the mistake is. */
function mistakeIn(source: string, path: string): InputError {
  let reason = 'It is not JSON';
  try {
    parse(source, null, { onDuplicateKey: () => undefined });
  } catch (error) {
    reason = messageOf(error);
  }
  const [suffix = '', position = 0] = / at position (\d+)$/.exec(reason) ?? [];
  const line = source.slice(0, Number(position)).split(/\r\n?|\n/).length;
  return new InputError(`${path}:${line}: The array is not valid JSON: ${reason.replace(suffix, '')}.`);
}

/**
 * The items of a file that is one JSON array, each as it is written, less the white space between its tokens.
 * Undefined for any other file, such as one with an array on each of its lines.
 */
export function itemsOfArray(source: string, path: string): Body[] | undefined {
  if (!/^\s*\[/.test(source)) return undefined;
  if (!isJson(source)) {
    if (isJson(/[^\r\n]*/.exec(source.trimStart())?.[0] ?? '')) return undefined;
    throw mistakeIn(source, path);
  }
  const items: Body[] = [];
  let [depth, line, start] = [0, 1, 0];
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
  return items;
}
