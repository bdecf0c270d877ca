export function addTo<Key, Value>(map: Map<Key, Set<Value>>, key: Key, value: Value): void {
  const values = map.get(key);
  if (values) values.add(value);
  else map.set(key, new Set([value]));
}

/** The map's value for the key. If it has none, `make` gives one, which is added. */
export function entryOf<Key, Value>(map: Map<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

/** Sorts items into lists, by what `keyOf` gives for each. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) entryOf(groups, keyOf(item), () => []).push(item);
  return groups;
}

/**
 * Removes these values from every set in the map, and deletes the sets that become empty. Returns whether it
 * removed any.
 */
export function removeFrom<Key, Value>(map: Map<Key, Set<Value>>, gone: ReadonlySet<Value>): boolean {
  let hadAny = false;
  for (const [key, values] of map) {
    for (const value of values) if (gone.has(value)) hadAny = values.delete(value);
    if (values.size === 0) map.delete(key);
  }
  return hadAny;
}

/**
 * Every node that can be reached from `starts` by following `next`, in breadth-first order. It includes the starts.
 */
export function closure<Node>(starts: Iterable<Node>, next: (node: Node) => Iterable<Node>): Set<Node> {
  const found = new Set(starts);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

/** Compares two strings for sorting. Unlike `localeCompare`, it gives the same order on every machine. */
export const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** The maps and sets that make up an object's state. The Tool's checkpoint stores them under these names. */
export type Containers = Record<string, Map<unknown, unknown> | Set<unknown>>;

/**
 * Copies the entries of each saved map or set into the one of the same name. A name that was not saved is skipped.
 */
export function refill<Own extends Containers>(own: Own, saved: Own): void {
  for (const [name, container] of Object.entries(own)) {
    for (const [key, value] of saved[name]?.entries() ?? []) {
      if (container instanceof Map) container.set(key, value);
      else container.add(key);
    }
  }
}

/** As an array's `some`, for values that need not be in memory together. */
export function hasAny<Value>(values: Iterable<Value>, test: (value: Value) => boolean): boolean {
  for (const value of values) if (test(value)) return true;
  return false;
}
