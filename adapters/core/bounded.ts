import { LRUCache } from 'lru-cache';

/**
 * Returns a map that forgets its least recently used entry when it has more than `max`. The bound is given as `maxSize`
 * because lru-cache's `max` allocates room for every entry at once. The maps of an adapter have high bounds, there may
 * be one for each client or AMQP channel, and most stay empty.
 */
export const boundedMap = <Value extends object | number | boolean>(max: number): LRUCache<string, Value> =>
  new LRUCache({ maxSize: max, sizeCalculation: () => 1 });

/** Returns a function that is true only the first time that it is given a name. It remembers the last `max` names. */
export function firstTimes(max: number): (name: string) => boolean {
  const seen = boundedMap<true>(max);
  return (name) => {
    if (seen.has(name)) return false;
    seen.set(name, true);
    return true;
  };
}
