import { LRUCache } from 'lru-cache';

/**
 * A map that drops its least recently used entry when it would have more than `max`. It grows as it fills, whereas
 * the library's own `max` option allocates room for every entry at once.
 */
export const lruMap = <Key extends {}, Value extends {}>(max: number): LRUCache<Key, Value> =>
  new LRUCache({ maxSize: max, sizeCalculation: () => 1 });
