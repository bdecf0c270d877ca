import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import type { LocalState, SystemEquation, Rate } from './model.js';

/**
 * How many copies of a leaf's process are in each of its local states. Equal populations are the same object, so `id`
 * identifies one.
 */
export interface Population {
  id: number;
  counts: readonly (readonly [LocalState, number])[];
  moves?: { action: string; rate: Rate; to: Population }[];
}

export interface Move extends Rate {
  action: string;
  changes: readonly (readonly [leaf: number, to: Population])[];
}

const hidden = 'tau';
/**
 * The ways to do a shared action multiply with each partner, so they could exhaust memory before the limit on states is
 * reached.
 */
const maxJointMoves = 100_000;

/** Gives PEPA's apparent rate: the total rate at which one side of a cooperation can do an action. */
function apparent(moves: readonly Move[]): Rate {
  const isPassive = moves.some((move) => move.isPassive);
  const odd = moves.find((move) => move.isPassive !== isPassive);
  if (odd)
    throw new InputError(
      `One side of a cooperation offers ${quoted(odd.action)} both with a rate and passively.`,
    );
  return { value: moves.reduce((sum, { value }) => sum + value, 0), isPassive };
}

/**
 * Combines the moves of two sides on a shared action. The slower side sets the total rate, and each side's alternatives
 * share it in proportion to their own rates.
 */
function together(left: readonly Move[], right: readonly Move[]): Move[] {
  const [first] = right;
  if (!first) return [];
  if (left.length * right.length > maxJointMoves)
    throw new InputError(
      `In one state, ${quoted(first.action)} can happen in more than ${maxJointMoves} ways.`,
    );
  const [a, b] = [apparent(left), apparent(right)];
  const pace = a.isPassive === b.isPassive ? Math.min(a.value, b.value) : a.isPassive ? b.value : a.value;
  return left.flatMap((one) =>
    right.map((other) => ({
      action: one.action,
      value: (one.value / a.value) * (other.value / b.value) * pace,
      isPassive: a.isPassive && b.isPassive,
      changes: [...one.changes, ...other.changes],
    })),
  );
}

/** Works out which moves a state of the model has, by PEPA's operational semantics. */
export class Semantics {
  readonly populations: Population[] = [];
  readonly #known = new Map<string, Population>();

  populationOf(all: Iterable<readonly [LocalState, number]>): Population {
    const counts = [...all].filter(([, count]) => count > 0).sort(([a], [b]) => a.id - b.id);
    const name = counts.map(([{ id }, count]) => `${id} ${count}`).join();
    let population = this.#known.get(name);
    if (population) return population;
    this.#known.set(name, (population = { id: this.populations.length, counts }));
    this.populations.push(population);
    return population;
  }

  movesOf(part: SystemEquation, state: readonly Population[]): Move[] {
    if (part.is === 'leaf') {
      const population = state[part.index];
      const moves = population ? (population.moves ??= this.#movesIn(population)) : [];
      return moves.map(({ action, rate: { value, isPassive }, to }) => ({
        action,
        value,
        isPassive,
        changes: [[part.index, to]],
      }));
    }
    if (part.is === 'hiding')
      return this.movesOf(part.of, state).map((move) =>
        part.actions.has(move.action) ? { ...move, action: hidden } : move,
      );
    const [left, right] = [this.movesOf(part.left, state), this.movesOf(part.right, state)];
    const moves = left.concat(right).filter(({ action }) => !part.actions.has(action));
    for (const shared of part.actions) {
      const own = left.filter(({ action }) => action === shared);
      if (own.length > 0)
        for (const move of together(
          own,
          right.filter(({ action }) => action === shared),
        ))
          moves.push(move);
    }
    return moves;
  }

  #movesIn({ counts }: Population): NonNullable<Population['moves']> {
    return counts.flatMap(([local, count]) =>
      local.activities.map(({ action, rate, next }) => {
        const after = new Map(counts).set(local, count - 1);
        after.set(next, (after.get(next) ?? 0) + 1);
        return { action, rate: { ...rate, value: rate.value * count }, to: this.populationOf(after) };
      }),
    );
  }
}
