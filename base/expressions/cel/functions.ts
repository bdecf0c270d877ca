import type { CelEnv, CelFunc, CelInput, CelList, CelMap, CelValue } from '@bufbuild/cel';
import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { calendarFunctions } from './calendar.js';
import { cel, re2 } from './library.js';

const patterns = new LRUCache<string, RE2JS>({
  max: 1000,
  memoMethod: (source) => re2().RE2JS.compile(source),
});

/** Compiles a regular expression, and caches it. The library would compile it again for each message. */
export const patternOf = (source: string): RE2JS => patterns.memo(source);

const matches = (text: string, source: string): boolean => patternOf(source).matcher(text).find();

export const maxItemsVisited = 200_000;

/** Counts the items that the loops of the current evaluation have been given. The evaluator resets it each time. */
export const loopBudget = { itemsVisited: 0 };

/**
 * Every loop's list passes through this function, which counts its items, so that nested loops can't run for hours.
 */
function metered(items: CelValue): CelValue {
  loopBudget.itemsVisited += 1 + (cel().isCelList(items) || cel().isCelMap(items) ? items.size : 0);
  // Over the limit, loops get an empty list and so end quickly. Throwing would not stop the outer loops, and `||
  // true` would swallow the error. The evaluator checks the count afterwards, and throws then.
  return loopBudget.itemsVisited > maxItemsVisited ? cel().celList([]) : items;
}

const appendableLists = new WeakMap<CelList, CelInput[]>();

/**
 * Appends to the list that `map` or `filter` is building. The library would wrap the list in a new one for each
 * item, which overflows the stack on long lists.
 */
function append(list: CelList, more: CelList): CelList {
  const known = appendableLists.get(list);
  const items = known ?? [...list];
  items.push(...more);
  if (known) return list;
  const own = cel().celList(items);
  appendableLists.set(own, items);
  return own;
}

/**
 * CEL forbids arithmetic that mixes an int with a double. We allow it, because JSON writers don't tell 3 from 3.0.
 */
const arithmetic: Record<string, (left: number, right: number) => number> = {
  '_+_': (left, right) => left + right,
  '_-_': (left, right) => left - right,
  '_*_': (left, right) => left * right,
  '_/_': (left, right) => left / right,
  '_%_': (left, right) => left % right,
};

function doubleOf(text: string): number {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^(nan|[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?)$/i.test(text)) return Number(text);
  throw new Error('It is not a number');
}

function integerOf(text: string, least: bigint, most: bigint): bigint {
  const integer = /^[+-]?\d{1,100}$/.test(text) ? BigInt(text) : undefined;
  if (integer === undefined || integer < least || integer > most) throw new Error('It is not a whole number');
  return integer;
}

/** CEL's timestamps span the years 1 to 9999. These are the bounds, in seconds since 1970. */
const [earliest, latest] = [-62_135_596_800n, 253_402_300_799n];

function ownFunctions(): CelFunc[] {
  const { celFunc, celMethod, celUint, isCelMap, listType, mapType, objectType, CelScalar } = cel();
  const { BOOL, DOUBLE, DYN, INT, STRING, UINT } = CelScalar;
  const { TimestampSchema, timestampFromMs } = cel();
  const list = listType(DYN);
  const hasKey = (key: Parameters<CelMap['get']>[0], map: CelMap): boolean => map.get(key) !== undefined;
  return [
    celFunc('@metered', [DYN], DYN, metered),
    celFunc('@append', [list, list], list, append),
    celFunc('matches', [STRING, STRING], BOOL, matches),
    celMethod('matches', STRING, [STRING], BOOL, function (this: string, source) {
      return matches(this, source);
    }),
    ...Object.entries(arithmetic).flatMap(([name, apply]) => [
      celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => apply(Number(left), right)),
      celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => apply(left, Number(right))),
    ]),
    // The remaining functions replace those in which the library departs from CEL's definition. Its `has` and `in`
    // treat a field that is null as absent.
    celFunc('@has', [DYN, STRING], BOOL, (holder, name) => isCelMap(holder) && hasKey(name, holder)),
    ...[STRING, INT, UINT, DOUBLE, BOOL].map((key) => celFunc('@in', [key, mapType(DYN, DYN)], BOOL, hasKey)),
    // Its conversions read "" as 0, and other text that is not a number as NaN.
    celFunc('double', [STRING], DOUBLE, doubleOf),
    celFunc('int', [STRING], INT, (text) => integerOf(text, -(2n ** 63n), 2n ** 63n - 1n)),
    celFunc('uint', [STRING], UINT, (text) => celUint(integerOf(text, 0n, 2n ** 64n - 1n))),
    // Its `timestamp(int)` reads the number as milliseconds, where CEL defines seconds.
    celFunc('timestamp', [INT], objectType(TimestampSchema), (seconds) =>
      timestampFromMs(Number(integerOf(String(seconds), earliest, latest)) * 1000),
    ),
  ];
}

let shared: CelEnv | undefined;

/** The functions that expressions may call: CEL's standard ones, its extension for strings, and our own. */
export const environment = (): CelEnv =>
  (shared ??= cel().celEnv({ funcs: [...cel().strings, ...ownFunctions(), ...calendarFunctions()] }));
