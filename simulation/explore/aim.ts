import { draw } from '../../base/draw.js';
import { builtInActions } from '../actions/table.js';
import { saltOf } from '../run/injection/planned-fault.js';
import { faultEntry, faultsIn } from '../scenario/faults-section.js';
import type { CandidateFault } from './candidates.js';

const maxDraws = 400_000;

/**
 * Gives the index of the key that a fault with `count: 1` would hit under this salt, which is the one with the lowest
 * draw.
 */
function chosen(salt: string, keys: readonly string[]): number {
  const draws = keys.map((key) => draw(salt, key));
  return draws.indexOf(draws.reduce((a, b) => Math.min(a, b)));
}

/**
 * Searches for a seed under which each fault hits an event that passes its target. With `together` they should all hit
 * the same event, and otherwise each a different one. Early events are preferred, so that the later ones show whether
 * the system recovers. If no seed is perfect, it gives the best that it tried. `nameOf` gives the name by which a seed
 * picks a key.
 */
export function seedFor(
  faults: readonly CandidateFault[],
  keys: readonly string[],
  together: boolean,
  from: number,
  nameOf: (key: string) => string,
): number {
  const names = keys.map(nameOf);
  const entries = faultEntry(builtInActions);
  const aimed = faults.flatMap(({ entry, keys: own }) =>
    own ? faultsIn([entries.parse(entry)]).map((spec) => ({ spec, own })) : [],
  );
  let best = { seed: from, flaws: Infinity };
  const tries =
    keys.length === 0 || aimed.length === 0 ? 0 : Math.min(2000, maxDraws / (keys.length * aimed.length));
  for (let seed = from; seed < from + tries && best.flaws > 0; seed++) {
    const hits = aimed.map(({ spec, own }) => {
      const index = chosen(saltOf(seed, spec), names);
      const reachable = keys.filter((key) => own.has(key));
      return { index, rank: reachable.indexOf(keys[index] ?? '') / Math.max(1, reachable.length) };
    });
    const different = new Set(hits.map(({ index }) => index)).size;
    const misses =
      hits.filter(({ rank }) => rank < 0).length + (together ? different - 1 : hits.length - different);
    const flaws = misses + Number(hits.some(({ rank }) => rank >= 0.5)) / 2;
    if (flaws < best.flaws) best = { seed, flaws };
  }
  return best.seed;
}
