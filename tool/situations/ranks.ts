/**
 * A sorted list of numbers, for percentiles. It is split into blocks, so that adding or removing a number shifts
 * only one block.
 */
export type Ranks = number[][];

const blockSize = 512;

function firstAtLeast(length: number, valueAt: (index: number) => number | undefined, value: number): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((valueAt(middle) ?? Infinity) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function find(ranks: Ranks, value: number): [which: number, block: number[], at: number] {
  const which = Math.max(
    0,
    Math.min(
      ranks.length - 1,
      firstAtLeast(ranks.length, (index) => ranks[index]?.at(-1), value),
    ),
  );
  const block = (ranks[which] ??= []);
  return [which, block, firstAtLeast(block.length, (index) => block[index], value)];
}

export function addRank(ranks: Ranks, value: number): void {
  const [which, block, at] = find(ranks, value);
  block.splice(at, 0, value);
  if (block.length > 2 * blockSize) ranks.splice(which + 1, 0, block.splice(blockSize));
}

export function removeRank(ranks: Ranks, value: number): void {
  const [which, block, at] = find(ranks, value);
  block.splice(at, 1);
  if (block.length === 0) ranks.splice(which, 1);
}

/** The percentile by the nearest-rank method, or null if there are no numbers. */
export function percentileOf(ranks: Ranks, percent: number): number | null {
  const size = ranks.reduce((sum, block) => sum + block.length, 0);
  let rank = Math.max(1, Math.ceil((percent * size) / 100));
  for (const block of ranks) {
    if (rank <= block.length) return block[rank - 1] ?? null;
    rank -= block.length;
  }
  return null;
}
