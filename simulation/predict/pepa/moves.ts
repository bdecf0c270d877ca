import { InputError } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import type { Local, SystemEquation, Rate } from './model.js';

/** How many copies of a leaf are in each of its local states. Equal crowds are one object. */
export interface Crowd {
  id: number;
  counts: readonly (readonly [Local, number])[];
  moves?: { action: string; rate: Rate; to: Crowd }[];
}

export interface Move extends Rate {
  action: string;
  changes: readonly (readonly [leaf: number, to: Crowd])[];
}

const hidden = 'tau';
/** They multiply with each partner, before any state is counted. */
const maxJointMoves = 100_000;

/** What a side can do of one action in all. */
function apparent(moves: readonly Move[]): Rate {
  const isPassive = moves.some((move) => move.isPassive);
  const odd = moves.find((move) => move.isPassive !== isPassive);
  if (odd)
    throw new InputError(
      `One side of a cooperation offers ${quoted(odd.action)} both with a rate and passively.`,
    );
  return { value: moves.reduce((sum, { value }) => sum + value, 0), isPassive };
}

/** The slower side sets the pace, and each side's alternatives share it as their rates do. */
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

/** PEPA's operational semantics. */
export class Semantics {
  readonly crowds: Crowd[] = [];
  readonly #known = new Map<string, Crowd>();

  crowdOf(all: Iterable<readonly [Local, number]>): Crowd {
    const counts = [...all].filter(([, count]) => count > 0).sort(([a], [b]) => a.id - b.id);
    const name = counts.map(([{ id }, count]) => `${id} ${count}`).join();
    let crowd = this.#known.get(name);
    if (crowd) return crowd;
    this.#known.set(name, (crowd = { id: this.crowds.length, counts }));
    this.crowds.push(crowd);
    return crowd;
  }

  movesOf(part: SystemEquation, state: readonly Crowd[]): Move[] {
    if (part.is === 'leaf') {
      const crowd = state[part.index];
      const moves = crowd ? (crowd.moves ??= this.#movesIn(crowd)) : [];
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

  #movesIn({ counts }: Crowd): NonNullable<Crowd['moves']> {
    return counts.flatMap(([local, count]) =>
      local.activities.map(({ action, rate, next }) => {
        const after = new Map(counts).set(local, count - 1);
        after.set(next, (after.get(next) ?? 0) + 1);
        return { action, rate: { ...rate, value: rate.value * count }, to: this.crowdOf(after) };
      }),
    );
  }
}
