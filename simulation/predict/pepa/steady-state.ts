import { InputError } from '../../../base/errors.js';
import {
  addAt,
  type Chain,
  chainOf,
  closedClasses,
  eachFrom,
  exitRates,
  normalized,
  stateCountOf,
} from './chain.js';

/**
 * Elimination is used if it fits these limits on memory and work, because it is exact however far apart the rates are.
 * Larger chains are solved by iteration.
 */
const elimination = { cells: 2e7, steps: 1e9 };
const iteration = { error: 1e-11, steps: 5e9, sweepsPerCheck: 20, damping: 0.05 };
/** A transition is rare if its rate is less than this share of its state's total exit rate. */
const rareShare = 0.01;

interface Budget {
  steps: number;
}

/** The algorithm of Grassmann, Taksar and Heyman, on a matrix whose entries lie within `band` of the diagonal. */
function byElimination(chain: Chain, band: number): Float64Array {
  const size = stateCountOf(chain);
  const matrix = new Float64Array(size * (2 * band + 1));
  const rowAt = (row: number): number => row * 2 * band + band;
  const exits = new Float64Array(size);
  for (let state = 0; state < size; state++)
    eachFrom(chain, state, (target, rate) => addAt(matrix, rowAt(state) + target, rate));
  for (let last = size - 1; last > 0; last--) {
    const [first, lastRow] = [Math.max(0, last - band), rowAt(last)];
    for (let column = first; column < last; column++) addAt(exits, last, matrix[lastRow + column] ?? 0);
    for (let row = first; row < last; row++) {
      const at = rowAt(row);
      const share = (matrix[at + last] ?? 0) / (exits[last] ?? 1);
      for (let column = first; share > 0 && column < last; column++)
        addAt(matrix, at + column, share * (matrix[lastRow + column] ?? 0));
    }
  }
  const vector = new Float64Array(size).fill(1, 0, 1);
  for (let state = 1; state < size; state++) {
    for (let row = Math.max(0, state - band); row < state; row++)
      addAt(vector, state, ((vector[row] ?? 0) * (matrix[rowAt(row) + state] ?? 0)) / (exits[state] ?? 1));
    // These values are not yet normalized, and for an overloaded queue they grow from state to state. Rescale them
    // before they overflow.
    if ((vector[state] ?? 0) > 1e150) vector.set(normalized(vector.subarray(0, state + 1)));
  }
  return normalized(vector);
}

/**
 * Returns a step that speeds up the iteration. Its sweeps hardly move probability between groups of states that only
 * rare transitions join, such as "up" and "down". So this step solves the small chain of the groups by itself, and
 * scales each group to its share.
 */
function balancer(chain: Chain, exits: Float64Array, budget: Budget): (vector: Float64Array) => void {
  const usual = chainOf(exits.length, (state, add) =>
    eachFrom(chain, state, (target, rate) => rate >= rareShare * (exits[state] ?? 0) && add(target, rate)),
  );
  const {
    closed: { length },
    leadsTo: groups,
  } = closedClasses(usual);
  if (length === 1 || length === exits.length) return () => {};
  return (vector) => {
    const masses = new Float64Array(length);
    const flows = Array.from({ length }, () => new Map<number, number>());
    groups.forEach((group, state) => {
      const share = (vector[state] = Math.max(vector[state] ?? 0, 1e-200));
      addAt(masses, group, share);
      eachFrom(chain, state, (target, rate) => {
        const other = groups[target] ?? 0;
        if (other !== group) flows[group]?.set(other, (flows[group].get(other) ?? 0) + share * rate);
      });
    });
    const shares = stationary(
      chainOf(length, (group, add) =>
        flows[group]?.forEach((flow, other) => add(other, flow / (masses[group] ?? 1))),
      ),
      true,
      budget,
    );
    groups.forEach(
      (group, state) =>
        (vector[state] = ((vector[state] ?? 0) / (masses[group] ?? 1)) * (shares[group] ?? 0)),
    );
  };
}

/** Gauss-Seidel, on the flow that is waiting to enter each state. Damping keeps a periodic chain from swinging for ever. */
function byIteration(chain: Chain, budget: Budget): Float64Array {
  const { starts, targets, rates } = chain;
  const exits = exitRates(chain);
  const vector = normalized(exits.map((exit) => 1 / exit));
  const inflows = new Float64Array(vector.length);
  const spread = (state: number, change: number): void => {
    for (let index = starts[state] ?? 0, end = starts[state + 1] ?? 0; index < end; index++) {
      const target = targets[index] ?? 0;
      if (target !== state) addAt(inflows, target, change * (rates[index] ?? 0));
    }
  };
  const balance = balancer(chain, exits, budget);
  let lastMove = 0;
  for (; budget.steps > 0; budget.steps -= iteration.sweepsPerCheck * targets.length) {
    const before = vector.slice();
    inflows.fill(0);
    vector.forEach((value, state) => spread(state, value));
    for (let sweep = 0; sweep < iteration.sweepsPerCheck; sweep++) {
      for (let state = 0; state < vector.length; state++) {
        const change =
          (1 - iteration.damping) * ((inflows[state] ?? 0) / (exits[state] ?? 1) - (vector[state] ?? 0));
        addAt(vector, state, change);
        spread(state, change);
      }
    }
    vector.set(normalized(vector.map((value) => Math.max(0, value))));
    balance(vector);
    const move = vector.reduce((sum, value, state) => sum + Math.abs(value - (before[state] ?? 0)), 0);
    // If the changes keep shrinking by the same factor, this geometric sum is the error that remains.
    const remaining = move < lastMove ? move / (1 - move / lastMove) : Infinity;
    if (remaining < iteration.error || move < 1e-14) return vector;
    lastMove = move;
  }
  throw new InputError(
    'The steady state did not converge. Rates that are many powers of ten apart are the usual cause.',
  );
}

/** Gives the stationary distribution of a chain in which every state can reach every other. */
export function stationary(
  chain: Chain,
  mayEliminate = true,
  budget: Budget = { steps: iteration.steps },
): Float64Array {
  const size = stateCountOf(chain);
  let band = 0;
  for (let state = 0; state < size; state++)
    eachFrom(chain, state, (target) => (band = Math.max(band, Math.abs(target - state))));
  const isNarrow = size * (2 * band + 1) <= elimination.cells && size * band ** 2 <= elimination.steps;
  return size === 1 || (isNarrow && mayEliminate) ? byElimination(chain, band) : byIteration(chain, budget);
}

/**
 * Restricts the chain to these states, renumbered by `placeOf`. A state in `restarts` gets a single transition, back to
 * the first state.
 */
function among(
  chain: Chain,
  states: readonly number[],
  placeOf: (state: number) => number | undefined,
  restarts?: ReadonlySet<number>,
): Chain {
  return chainOf(states.length, (place, add) => {
    const state = states[place] ?? 0;
    if (restarts?.has(state)) add(0, 1);
    else eachFrom(chain, state, (target, rate) => add(placeOf(target) ?? 0, rate));
  });
}

const placesOf = (states: readonly number[]): Map<number, number> =>
  new Map(states.map((state, place) => [state, place]));

/**
 * Gives the probability of ending in each closed class. Each class is merged into one state that leads back to the
 * start, all at the same rate. The share of time spent in such a state is then proportional to the probability of
 * ending there.
 */
function chancesOf(chain: Chain, classes: readonly number[][]): Float64Array {
  if (classes.length === 1) return Float64Array.of(1);
  const leaders = new Map(classes.flatMap((members) => members.map((state) => [state, members[0] ?? 0])));
  const kept = [...Array(stateCountOf(chain)).keys()].filter(
    (state) => (leaders.get(state) ?? state) === state,
  );
  const places = placesOf(kept);
  const vector = stationary(
    among(chain, kept, (state) => places.get(leaders.get(state) ?? state), new Set(leaders.values())),
  );
  return normalized(Float64Array.from(classes, ([leader = 0]) => vector[places.get(leader) ?? 0] ?? 0));
}

/** Gives the probability of each state in the long run. Every state must be reachable from the start. */
export function steadyState(chain: Chain): Float64Array {
  const classes = closedClasses(chain).closed;
  const chances = chancesOf(chain, classes);
  const vector = new Float64Array(stateCountOf(chain));
  classes.forEach((members, index) => {
    const places = placesOf(members);
    const within = stationary(among(chain, members, (state) => places.get(state)));
    members.forEach((state, place) => (vector[state] = (chances[index] ?? 0) * (within[place] ?? 0)));
  });
  return vector;
}
