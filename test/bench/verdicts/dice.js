import { draw } from '#dist/base/draw.js';

/** A sequence of random choices that depends on nothing but the seed. */
export function diceFor(seed) {
  let throws = 0;
  const next = () => draw(`pipeline ${seed}`, String(throws++));
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    chance: (share) => next() < share,
    pick: (items) => items[between(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
