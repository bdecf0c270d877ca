import { defaultMetamodel } from '#dist/schemas/model/default.js';
import { Snapshot } from '#dist/tool/model/elements/snapshot.js';
import { editOf } from '#dist/tool/model/elements/stored.js';
import { byTurns, spread } from './turns.js';

const perRound = 50_000;
const type = defaultMetamodel.classNamed('Buffer');

/** Each element refers to one of a tenth as many machines. */
function sideOf(size) {
  const snapshot = new Snapshot();
  let [version, luck] = [0, 1];
  const below = (limit) => (luck = (luck * 48_271) % 2_147_483_647) % limit;
  const put = (id) => [
    id,
    type.encode({ id, name: 'queue', size: below(1000), machine: `machine-${below(size / 10)}` }),
  ];
  const apply = ([id, payload]) =>
    snapshot.apply([payload ? editOf(type, id, ++version, payload) : { id, version: ++version }], 'mutation');
  for (let n = 0; n < size; n++) apply(put(`buffer-${n}`));
  return () => {
    // Of each five: three updates, a removal, and the addition that makes up for it.
    const mutations = Array.from({ length: perRound / 5 }, () =>
      Array.from({ length: 4 }, () => `buffer-${below(size)}`),
    ).flatMap((ids) => [[ids[0]], ...ids.map(put)]);
    const startMs = performance.now();
    mutations.forEach(apply);
    return ((performance.now() - startMs) * 1000) / perRound;
  };
}

export default async function snapshotCost() {
  const samples = await byTurns({ small: sideOf(10_000), large: sideOf(1_000_000) }, 9);
  return {
    mutationAt1MVs10k: spread(samples.map(({ small, large }) => large / small)),
    mutationUsAt10k: spread(samples.map(({ small }) => small)),
    mutationUsAt1M: spread(samples.map(({ large }) => large)),
  };
}
