/** Keeps a map or a set within its bound, if called after each addition. Returns whether an entry had to go. */
export function forgetOldest<Key>(entries: Map<Key, unknown> | Set<Key>, max: number): boolean {
  if (entries.size > max) for (const oldest of entries.keys()) return entries.delete(oldest);
  return false;
}

/** Returns a test that is true the first time that it is given a name, as far back as `max` names. */
export function firstTimes(max: number): (name: string) => boolean {
  const seen = new Set<string>();
  return (name) => {
    if (seen.has(name)) return false;
    forgetOldest(seen.add(name), max);
    return true;
  };
}
