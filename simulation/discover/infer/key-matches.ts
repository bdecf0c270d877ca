// Looks for the keys of events in later messages and in writes.
import { isIdName, wordsOf } from '../../../base/field-names.js';
import { KeyFinder } from '../../../base/key-finder.js';
import { groupBy } from '../../../base/sets.js';
import type { LoggedWrite } from '../../../reporting/traffic-log.js';
import type { SeenMessage } from '../watch/traffic.js';
import { acrossList, fieldsOf, keyOf, lastNameOf, roleOf, roles } from './message-fields.js';

/** The first message of each event, by its key. */
export type Entries = ReadonlyMap<string, SeenMessage>;

export interface Match<Item> {
  item: Item;
  /** The expression or the column that holds the keys. */
  place: string;
  keys: string[];
}

const distinctKeysIn = (matches: readonly Match<unknown>[]): number =>
  new Set(matches.flatMap(({ keys }) => keys)).size;
const isNumeric = (key: string): boolean => /^-?\d{1,6}$/.test(key);

function matchesIn(message: SeenMessage, entries: Entries): Match<SeenMessage>[] {
  const fields = [...fieldsOf(message)];
  const isKey = (key: string | undefined): key is string =>
    (entries.get(key ?? '')?.atMs ?? Infinity) <= message.atMs + clockSlackMs;
  const single = fields.flatMap(([place, value]) => {
    const key = keyOf(value);
    return isKey(key) ? { item: message, place, keys: [key] } : [];
  });
  // A list holds a batch of events if each of its items has a key.
  const lists = new Set(single.flatMap(({ place }) => acrossList(place) ?? []));
  const batches = [...lists].flatMap((place) => {
    const keys = fields.filter(([path]) => acrossList(path) === place).map(([, value]) => keyOf(value));
    return keys.every(isKey) ? { item: message, place, keys: [...new Set(keys)] } : [];
  });
  return [...single, ...batches];
}

/** The proxy and the run have different clocks. */
const clockSlackMs = 50;

/** A small number equals some key by chance. Such a place counts only if it always holds a key, and is named like one or seldom repeats it. */
function isCredible(
  place: string,
  matches: readonly Match<SeenMessage>[],
  messages: readonly SeenMessage[],
): boolean {
  if (!matches.some(({ keys }) => keys.every(isNumeric))) return true;
  const having = messages.filter((message) => keyOf(fieldsOf(message).get(place)) !== undefined).length;
  const isNamed = isIdName(lastNameOf(place.replace(/\)$/, '')));
  return (
    matches.length >= 0.9 * having &&
    distinctKeysIn(matches) >= (isNamed ? Math.min(2, matches.length) : Math.max(3, 0.8 * matches.length))
  );
}

/** Finds where each message has its event's key. Messages from one sender to one queue mostly have it in one place. */
export function matchMessages(
  messages: readonly SeenMessage[],
  entries: Entries,
  entryPath: string,
): Match<SeenMessage>[] {
  const nameOf = (path: string): string => wordsOf(lastNameOf(path)).join();
  const scoresOf = ([place, matches]: [string, Match<SeenMessage>[]]): number[] => [
    distinctKeysIn(matches),
    matches.length,
    // With little traffic each batch may have held just one event.
    Number(matches.some(({ item }) => !fieldsOf(item).has(place))),
    Number(nameOf(place) === nameOf(entryPath)),
    Number(place === entryPath),
    -roles.indexOf(matches[0] ? roleOf(place, fieldsOf(matches[0].item)) : 'other'),
    -place.length,
  ];
  return [...groupBy(messages, ({ from, queues }) => JSON.stringify([from, queues])).values()].flatMap(
    (stream) => {
      const places = groupBy(
        stream.flatMap((message) => matchesIn(message, entries)),
        ({ place }) => place,
      );
      const ranked = [...places]
        .filter(([place, matches]) => isCredible(place, matches, stream))
        .sort(byScores(scoresOf));
      const matched = new Set<SeenMessage>();
      return ranked.flatMap(([, matches]) =>
        matches.filter(({ item }) => matched.size < matched.add(item).size),
      );
    },
  );
}

/** Sorts the best first. Each score counts only where the ones before it are equal. */
export const byScores =
  <Item>(scoresOf: (item: Item) => number[]) =>
  (a: Item, b: Item): number => {
    const [own, other] = [scoresOf(a), scoresOf(b)];
    return own.map((score, index) => (other[index] ?? 0) - score).find((difference) => difference !== 0) ?? 0;
  };

const maxTextSearched = 4000;

/** The keys in a text, each with the name of the JSON field before it. */
function keysInText(text: string, finder: KeyFinder): [field: string, key: string][] {
  const found: [string, string][] = [];
  finder.find(text, (key, at) => {
    if (at >= maxTextSearched) return;
    const field = /"([^"]*)"\s*:\s*"?$/.exec(text.slice(Math.max(0, at - 60), at))?.[1];
    found.push([key === text ? '' : `.${field ?? '*'}`, key]);
  });
  return found;
}

/** Finds the column that holds the keys in these writes, which go to one target. The target's own name counts as a column. */
export function matchWrites(writes: readonly LoggedWrite[], entries: Entries): Match<LoggedWrite>[] {
  const finder = new KeyFinder(entries);
  for (const key of entries.keys()) finder.expect(key);
  const matches = writes.flatMap((item) =>
    [['', item.target] as const, ...item.fields].flatMap(([column, text]) =>
      keysInText(text, finder).map(([field, key]) => ({
        item,
        place: column + field,
        keys: [key],
      })),
    ),
  );
  const [best = []] = [...groupBy(matches, ({ place }) => place).values()].sort(
    byScores((own) => [distinctKeysIn(own), Number(isIdName(own[0]?.place ?? ''))]),
  );
  const isByChance =
    best.every(({ keys }) => keys.every(isNumeric)) &&
    distinctKeysIn(best) < 0.3 * Math.min(writes.length, entries.size);
  return isByChance ? [] : best;
}
