import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import type { Chain } from './chain.js';
import type { Model } from './model.js';
import { type Population, Semantics } from './moves.js';

export const defaultMaxStates = 250_000;
const transitionsPerState = 40;
/**
 * A state takes memory for each process, so states times processes is bounded too, at this many for each allowed state.
 */
const cellsPerState = 100;

export interface StateSpace extends Chain {
  /** The states in breadth-first order, so that those nearest to the start come first. */
  states: (readonly Population[])[];
  /** The action of each transition. */
  actions: string[];
  /** For each state, the transition by which it was first reached. The start has none. */
  arrivals: ({ from: number; action: string } | undefined)[];
}

export function derive({ leaves, system }: Model, maxStates: number): StateSpace {
  const semantics = new Semantics();
  const space: StateSpace = { states: [], starts: [0], targets: [], rates: [], actions: [], arrivals: [] };
  const numbers = new Map<string, number>();
  const tooLarge = (what: string): InputError =>
    new InputError(
      `The model has ${what}. Make it smaller, write copies as an array such as P[3], or raise --max-states.`,
    );

  function numberOf(state: readonly Population[], arrival?: { from: number; action: string }): number {
    let name = '';
    for (const { id } of state) name += String.fromCharCode(id >>> 16, id & 0xffff);
    const known = numbers.get(name);
    if (known !== undefined) return known;
    if (numbers.size === maxStates) throw tooLarge(`more than ${maxStates} states`);
    if (numbers.size * leaves.length > cellsPerState * maxStates)
      throw tooLarge(`too many states for its ${leaves.length} processes`);
    numbers.set(name, space.states.length);
    space.arrivals.push(arrival);
    return space.states.push(state) - 1;
  }

  numberOf(leaves.map(({ start, copies }) => semantics.populationOf([[start, copies]])));
  for (const [from, state] of space.states.entries()) {
    for (const { action, value, isPassive, changes } of semantics.movesOf(system, state)) {
      if (isPassive)
        throw new InputError(`The action ${quoted(action)} is passive, and no partner gives it a rate.`);
      const next = [...state];
      for (const [leaf, to] of changes) next[leaf] = to;
      space.targets.push(numberOf(next, { from, action }));
      space.rates.push(value);
      space.actions.push(action);
    }
    space.starts.push(space.targets.length);
    if (space.targets.length > transitionsPerState * maxStates)
      throw tooLarge(`more than ${transitionsPerState * maxStates} transitions`);
  }
  return space;
}

export const stateNameOf = (state: readonly Population[] = []): string =>
  state
    .map(({ counts }) =>
      counts.map(([{ name }, count]) => (count === 1 ? name : `${name}[${count}]`)).join(' '),
    )
    .join(',');

/** Gives the actions along a shortest path from the start to this state. */
export function pathTo({ arrivals }: StateSpace, state: number): string[] {
  const path = [];
  for (let arrival = arrivals[state]; arrival; arrival = arrivals[arrival.from]) path.push(arrival.action);
  return path.reverse();
}
