export function addTo<Key, Value>(map: Map<Key, Set<Value>>, key: Key, value: Value): void {
  const values = map.get(key);
  if (values) values.add(value);
  else map.set(key, new Set([value]));
}

/** Takes the values out from under every key, and drops a key that has none left. Returns whether any was there. */
export function removeFrom<Key, Value>(map: Map<Key, Set<Value>>, gone: ReadonlySet<Value>): boolean {
  let hadAny = false;
  for (const [key, values] of map) {
    for (const value of values) if (gone.has(value)) hadAny = values.delete(value);
    if (values.size === 0) map.delete(key);
  }
  return hadAny;
}

/** Everything that can be reached from the starts, themselves included, nearest first. */
export function closure<Node>(starts: Iterable<Node>, next: (node: Node) => Iterable<Node>): Set<Node> {
  const found = new Set(starts);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

/** The same in every locale. */
export const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Named maps and sets that together are some object's state. */
export type Containers = Record<string, Map<unknown, unknown> | Set<unknown>>;

/** Adds what was saved of each container. */
export function refill<Own extends Containers>(own: Own, saved: Own): void {
  for (const [name, container] of Object.entries(own)) {
    for (const [key, value] of saved[name]?.entries() ?? []) {
      if (container instanceof Map) container.set(key, value);
      else container.add(key);
    }
  }
}
