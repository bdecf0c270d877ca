import { storesOf } from '../../scenario/lifecycle-section.js';
import type { Testbed } from '../../testbed/testbed.js';
import type { Watch } from '../watch.js';
import { readKeyLists, storeLinesOf } from './key-lists.js';

/** Whether these events are in the store of each end that has handled them. An end that acks early writes some time later. */
export async function areStored(keys: readonly string[], testbed: Testbed, watch: Watch): Promise<boolean> {
  const { ends } = storesOf(testbed.scenario.lifecycle);
  const judge = watch.judge();
  const owed = keys.flatMap((key) =>
    (judge.judgementOf(key)?.handled ?? []).flatMap((deliveries, entry) => {
      const store = ends[entry];
      return deliveries.length > 0 && store !== undefined ? { key, store } : [];
    }),
  );
  if (owed.length === 0) return true;
  const { stores } = await readKeyLists(testbed);
  const held = stores.map((list) => storeLinesOf(list, (key) => keys.includes(key)).keys);
  return owed.every(({ key, store }) => held[store]?.includes(key));
}
