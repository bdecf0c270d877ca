// A target is what a write goes to: a table, a Redis key, or an HTTP method and path.
import type { DependencyProtocol } from './dependency-url.js';

/** A target that the scenario reads as `accepted` or `effects`. */
export interface WatchedTarget {
  /** A table's name. For Redis and HTTP, a pattern in which `*` stands for any text, such as `POST /orders/*`. */
  pattern: string;
  /** The column that holds the event's key, if the scenario says. */
  column?: string | undefined;
}

export interface DependencyTarget extends WatchedTarget {
  dependency: string;
}

export const hasTables = (protocol: DependencyProtocol): boolean =>
  protocol === 'postgres' || protocol === 'mysql';

/** Splits `shop.Orders` into `shop` and `orders`. Whether case matters depends on quotes and on the server, so it is ignored. */
export function tableParts(name: string): { schema: string | undefined; table: string } {
  const parts = name.toLowerCase().replace(/["`]/g, '').split('.');
  return { schema: parts.at(-2), table: parts.at(-1) ?? '' };
}

/** Whether two names may be those of one table. A name without a schema may be in any. */
export function mayBeSameTable(one: string, other: string): boolean {
  const [a, b] = [tableParts(one), tableParts(other)];
  return a.table === b.table && (a.schema ?? b.schema) === (b.schema ?? a.schema);
}

/** Returns the text that each `*` of the pattern stands for, or undefined if the target does not fit the pattern. */
export function wildcardsIn(target: string, pattern: string): string[] | undefined {
  const [head = '', ...rest] = pattern.split('*');
  const tail = rest.pop();
  if (tail === undefined) return target === head ? [] : undefined;
  const end = target.length - tail.length;
  if (end < head.length || !target.startsWith(head) || !target.endsWith(tail)) return undefined;
  const found = [];
  let from = head.length;
  for (const piece of rest) {
    const at = target.indexOf(piece, from);
    if (at < 0 || at + piece.length > end) return undefined;
    found.push(target.slice(from, at));
    from = at + piece.length;
  }
  return [...found, target.slice(from, end)];
}
