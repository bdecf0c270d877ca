import type { Syntax } from './syntax.js';

/** The statement without its values. A list of rows or of alternatives leaves the same mark whatever its length is. */
export function shapeOf(syntax: Syntax): string {
  const parts: string[] = [];
  for (let at = 0; at < syntax.tokens.length; at++) {
    const key = syntax.key(at);
    parts.push(key || (syntax.name(at) ?? '?'));
    const isList =
      (key === 'in' || key === 'array') && syntax.isValue(at + 2) && syntax.partner(at + 1) > at + 1;
    const lastBracket = key === 'values' ? syntax.tuples(at).at(-1) : isList ? at + 1 : undefined;
    if (lastBracket === undefined) continue;
    parts.push('(?)');
    at = syntax.partner(lastBracket);
  }
  return parts.join(' ');
}
