/** A continuous-time Markov chain, as a sparse matrix in compressed rows. It starts in state 0. */
export interface Chain {
  /**
   * For each state, the index in `targets` and `rates` of its first transition. A last entry holds the number of
   * transitions.
   */
  starts: number[];
  targets: number[];
  rates: number[];
}

export const stateCountOf = ({ starts }: Chain): number => starts.length - 1;

export function eachFrom(
  { starts, targets, rates }: Chain,
  state: number,
  visit: (target: number, rate: number, index: number) => void,
): void {
  for (let index = starts[state] ?? 0, end = starts[state + 1] ?? 0; index < end; index++)
    visit(targets[index] ?? 0, rates[index] ?? 0, index);
}

export function addAt(vector: Float64Array, index: number, value: number): void {
  vector[index] = (vector[index] ?? 0) + value;
}

/** Gives the total rate at which each state is left. A transition from a state to itself does not count. */
export function exitRates(chain: Chain): Float64Array {
  const exits = new Float64Array(stateCountOf(chain));
  for (const state of exits.keys())
    eachFrom(chain, state, (target, rate) => addAt(exits, state, target === state ? 0 : rate));
  return exits;
}

export function normalized(vector: Float64Array): Float64Array {
  const sum = vector.reduce((a, b) => a + b, 0);
  return vector.map((value) => value / sum);
}

export function chainOf(
  size: number,
  fill: (state: number, add: (target: number, rate: number) => void) => void,
): Chain {
  const chain: Chain = { starts: [0], targets: [], rates: [] };
  for (let state = 0; state < size; state++) {
    fill(state, (target, rate) => {
      chain.targets.push(target);
      chain.rates.push(rate);
    });
    chain.starts.push(chain.targets.length);
  }
  return chain;
}

/**
 * Finds the closed classes, which are the sets of states that the chain never leaves. `leadsTo` gives, for each state,
 * the index of one class that it can reach. This is Tarjan's algorithm, with an explicit stack so that a long chain
 * cannot overflow the call stack.
 */
export function closedClasses(chain: Chain): { closed: number[][]; leadsTo: Int32Array } {
  const { starts, targets } = chain;
  const size = stateCountOf(chain);
  const [order, lowest, leadsTo] = [
    new Int32Array(size),
    new Int32Array(size),
    new Int32Array(size).fill(-1),
  ];
  const nextEdge = Int32Array.from(starts);
  const [path, open, closed] = [[...order.keys()].reverse(), [] as number[], [] as number[][]];
  let count = 0;
  for (let state = path.at(-1); state !== undefined; state = path.at(-1)) {
    if (order[state] === 0) {
      order[state] = lowest[state] = ++count;
      open.push(state);
    }
    const edge = nextEdge[state] ?? 0;
    if (edge < (starts[state + 1] ?? 0)) {
      const target = targets[edge] ?? 0;
      if (order[target] === 0) path.push(target);
      else {
        if (leadsTo[target] === -1) lowest[state] = Math.min(lowest[state] ?? 0, lowest[target] ?? 0);
        nextEdge[state] = edge + 1;
      }
      continue;
    }
    path.pop();
    if (lowest[state] !== order[state] || leadsTo[state] !== -1) continue;
    const members = open.splice(open.lastIndexOf(state));
    let reached = -1;
    for (const member of members)
      eachFrom(chain, member, (target) => (reached = Math.max(reached, leadsTo[target] ?? -1)));
    if (reached === -1) reached = closed.push(members.sort((a, b) => a - b)) - 1;
    for (const member of members) leadsTo[member] = reached;
  }
  return { closed, leadsTo };
}
