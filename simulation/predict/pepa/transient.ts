import { InputError } from '../../../base/errors.js';
import { addAt, type Chain, exitRates, normalized } from './chain.js';

const maxSteps = 1e10;

/**
 * Gives the probability of each state at the given time. It uses uniformization, which treats the chain as making a
 * Poisson number of jumps, all at the rate of its fastest state.
 */
export function transient(chain: Chain, time: number): Float64Array {
  const { starts, targets, rates } = chain;
  const exits = exitRates(chain);
  const pace = exits.reduce((a, b) => Math.max(a, b));
  const mean = pace * time;
  let vector = new Float64Array(exits.length).fill(1, 0, 1);
  if (mean === 0) return vector;
  // The number of jumps lies outside this range with a probability below 1e-14.
  const reach = 9 * Math.sqrt(mean) + 20;
  const [first, last] = [Math.max(0, Math.floor(mean - reach)), Math.ceil(mean + reach)];
  if (last * (targets.length + 100) > maxSteps)
    throw new InputError(
      `Time ${time} would take too long to compute with rates as high as ${pace}. Choose an earlier time, or use the steady state.`,
    );
  const sum = new Float64Array(exits.length);
  let next = new Float64Array(exits.length);
  // Only the ratios of the Poisson weights matter, so the first is taken to be 1, which keeps them from underflowing.
  for (let jumps = 0, weight = 1; jumps <= last; jumps++) {
    next.fill(0);
    for (let state = 0; state < exits.length; state++) {
      const share = vector[state] ?? 0;
      if (jumps >= first) addAt(sum, state, weight * share);
      addAt(next, state, share * (1 - (exits[state] ?? 0) / pace));
      for (let index = starts[state] ?? 0, end = starts[state + 1] ?? 0; index < end; index++) {
        const target = targets[index] ?? 0;
        if (target !== state) addAt(next, target, (share * (rates[index] ?? 0)) / pace);
      }
    }
    if (jumps >= first) weight *= mean / (jumps + 1);
    [vector, next] = [next, vector];
  }
  return normalized(sum);
}
