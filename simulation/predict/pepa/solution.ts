import { eachFrom } from './chain.js';
import type { Model } from './model.js';
import { defaultMaxStates, derive, stateNameOf, pathTo, type StateSpace } from './state-space.js';
import { steadyState } from './steady-state.js';
import { transient } from './transient.js';

export interface Measures {
  /** By action, how often it happens in a unit of time. */
  throughput: Record<string, number>;
  /** For each process of the system equation, the share of its copies that is in each local state. */
  utilization: { process: string; copies: number; states: Record<string, number> }[];
  /** The probability of each state. It is left out for a model with many states. */
  probabilities?: Record<string, number>;
}

export interface Solution extends Measures {
  states: number;
  transitions: number;
  /** How many states have no transition out. */
  deadlocks: number;
  /** The deadlock nearest to the start, the actions that lead to it, and the probability of ending in any deadlock. */
  deadlock: { state: string; path: string[]; probability: number } | null;
  transient?: Measures & { time: number };
}

export interface Sweep {
  rate: string;
  points: ({ value: number } & Pick<Solution, 'states' | 'deadlocks' | 'throughput' | 'utilization'>)[];
}

const maxStatesListed = 1000;

function add(sums: Map<string, number> | undefined, name: string, value: number): void {
  sums?.set(name, (sums.get(name) ?? 0) + value);
}

function measuresOf({ leaves }: Model, space: StateSpace, vector: Float64Array): Measures {
  const throughput = new Map<string, number>();
  const populations = leaves.map(() => new Map<string, number>());
  const probabilities = space.states.length > maxStatesListed ? undefined : new Map<string, number>();
  space.states.forEach((state, number) => {
    const chance = vector[number] ?? 0;
    eachFrom(space, number, (_, rate, index) => add(throughput, space.actions[index] ?? '', chance * rate));
    state.forEach(({ counts }, leaf) =>
      counts.forEach(([{ name }, count]) => add(populations[leaf], name, chance * count)),
    );
    if (probabilities) add(probabilities, stateNameOf(state), chance);
  });
  return {
    throughput: Object.fromEntries(throughput),
    utilization: leaves.map(({ start, copies }, leaf) => ({
      process: start.name,
      copies,
      states: Object.fromEntries([...(populations[leaf] ?? [])].map(([name, mean]) => [name, mean / copies])),
    })),
    ...(probabilities && { probabilities: Object.fromEntries(probabilities) }),
  };
}

export function solve(
  model: Model,
  { time, maxStates = defaultMaxStates }: { time?: number; maxStates?: number } = {},
): Solution {
  const space = derive(model, maxStates);
  const vector = steadyState(space);
  const stuck = [...space.states.keys()].filter((state) => space.starts[state] === space.starts[state + 1]);
  const [nearest] = stuck;
  const probability = stuck.reduce((sum, state) => sum + (vector[state] ?? 0), 0);
  return {
    states: space.states.length,
    transitions: space.targets.length,
    deadlocks: stuck.length,
    deadlock:
      nearest === undefined
        ? null
        : { state: stateNameOf(space.states[nearest]), path: pathTo(space, nearest), probability },
    ...measuresOf(model, space, vector),
    ...(time !== undefined && { transient: { time, ...measuresOf(model, space, transient(space, time)) } }),
  };
}
