import { lruMap } from '../../base/lru.js';

/** Returns a function that is true only the first time that it is given a name. It remembers the last `max` names. */
export function firstTimes(max: number): (name: string) => boolean {
  const seen = lruMap<string, true>(max);
  return (name) => {
    if (seen.has(name)) return false;
    seen.set(name, true);
    return true;
  };
}
