import { InputError } from '../../../base/errors.js';
import { closure } from '../../../base/sets.js';
import { nearest, quoted } from '../../../base/text.js';
import type { Process, RateExpression, Syntax } from './syntax.js';

/** The rate of an activity. A passive activity takes its speed from its partner, and its `value` is only a weight. */
export interface Rate {
  value: number;
  isPassive: boolean;
}

/** One state of a sequential process. */
export interface LocalState {
  id: number;
  name: string;
  activities: { action: string; rate: Rate; next: LocalState }[];
}

/** The system equation, as a tree. A leaf is a number of identical copies of one sequential process. */
export type SystemEquation =
  | { is: 'leaf'; index: number }
  | { is: 'hiding'; of: SystemEquation; actions: ReadonlySet<string> }
  | { is: 'cooperation'; left: SystemEquation; right: SystemEquation; actions: ReadonlySet<string> };

export interface Model {
  leaves: { start: LocalState; copies: number }[];
  system: SystemEquation;
}

const maxLeaves = 1000;
/**
 * Each name in a choice is replaced by its definition, so a few lines can expand to any number of terms. This bounds
 * that.
 */
const maxTerms = 2_000_000;

/**
 * Turns the syntax tree into a model: looks up names, evaluates rates, and lists the states of each sequential process.
 */
class Resolver {
  readonly leaves: Model['leaves'] = [];
  readonly #path: string;
  readonly #sums = new Map<string, RateExpression>();
  readonly #processes = new Map<string, Process>();
  readonly #rates = new Map<string, Rate>();
  readonly #locals = new Map<string, LocalState>();
  readonly #unread: [LocalState, Process][] = [];
  readonly #open = new Set<string>();
  #terms = 0;

  constructor({ definitions }: Syntax, path: string, given: ReadonlyMap<string, number>) {
    this.#path = path;
    for (const each of definitions) {
      if (this.#sums.has(each.name) || this.#processes.has(each.name))
        this.#fail(each, `${quoted(each.name)} is defined twice.`);
      if ('rate' in each) this.#sums.set(each.name, each.rate);
      else this.#processes.set(each.name, each.process);
    }
    for (const [name, value] of given) {
      if (!this.#sums.has(name))
        throw new InputError(`${path} has no rate ${quoted(name)}.${nearest(name, [...this.#sums.keys()])}`);
      this.#rates.set(name, { value, isPassive: false });
    }
  }

  partOf(process: Process): SystemEquation {
    if (this.#isSequential(process)) return this.#leaf(process, 1);
    switch (process.is) {
      case 'name':
        return this.#through(process, this.#processes, (body) => this.partOf(body));
      case 'hiding':
        return { is: 'hiding', of: this.partOf(process.of), actions: new Set(process.actions) };
      case 'cooperation': {
        const [left, right] = [this.partOf(process.left), this.partOf(process.right)];
        if (process.actions !== '*')
          return { is: 'cooperation', left, right, actions: new Set(process.actions) };
        const theirs = this.#alphabetOf(right);
        return {
          is: 'cooperation',
          left,
          right,
          actions: new Set([...this.#alphabetOf(left)].filter((action) => theirs.has(action))),
        };
      }
      default:
        return this.#array(process as Extract<Process, { is: 'array' }>);
    }
  }

  #array({ of, count }: Extract<Process, { is: 'array' }>): SystemEquation {
    const { value, isPassive } = this.#rateOf(count);
    const least = this.#isSequential(of) ? 0 : 1;
    if (isPassive || !Number.isSafeInteger(value) || value < least)
      this.#fail(count, `An array needs a whole number of copies from ${least}, and has ${value}.`);
    if (this.#isSequential(of)) return this.#leaf(of, value);
    let left = this.partOf(of);
    for (let copy = 1; copy < value; copy++)
      left = { is: 'cooperation', left, right: this.partOf(of), actions: new Set() };
    return left;
  }

  #leaf(process: Process, copies: number): SystemEquation {
    if (this.leaves.length === maxLeaves)
      this.#fail(process, `The system has more than ${maxLeaves} processes.`);
    const index = this.leaves.push({ start: this.#localOf(process), copies }) - 1;
    for (let next = this.#unread.pop(); next; next = this.#unread.pop())
      next[0].activities = this.#activitiesOf(next[1]);
    return { is: 'leaf', index };
  }

  #isSequential(process: Process): boolean {
    if (process.is === 'name')
      return (
        process.name === 'Stop' || this.#through(process, this.#processes, (body) => this.#isSequential(body))
      );
    return process.is === 'prefix' || process.is === 'choice';
  }

  #localOf(process: Process): LocalState {
    const name = this.#textOf(process);
    let local = this.#locals.get(name);
    if (local) return local;
    this.#locals.set(name, (local = { id: this.#locals.size, name, activities: [] }));
    this.#unread.push([local, process]);
    return local;
  }

  /** Names a local state by its text, so that two process terms that read the same are one state. */
  #textOf(process: Process): string {
    if (process.is === 'name') return process.name;
    if (process.is === 'choice')
      return `(${process.options.map((option) => this.#textOf(option)).join(' + ')})`;
    if (process.is !== 'prefix') return this.#failAsStatic(process);
    const { value, isPassive } = this.#rateOf(process.rate);
    const rate = isPassive ? `${value === 1 ? '' : `${value}*`}infty` : value;
    return `(${process.action},${rate}).${this.#textOf(process.next)}`;
  }

  #activitiesOf(process: Process): LocalState['activities'] {
    if (++this.#terms > maxTerms)
      this.#fail(process, `Written out, the choices have more than ${maxTerms} terms.`);
    if (process.is === 'choice') return process.options.flatMap((option) => this.#activitiesOf(option));
    if (process.is === 'name') {
      const isStop = process.name === 'Stop' && !this.#processes.has('Stop');
      return isStop ? [] : this.#through(process, this.#processes, (body) => this.#activitiesOf(body));
    }
    if (process.is !== 'prefix') return this.#failAsStatic(process);
    const { action, next } = process;
    const rate = this.#rateOf(process.rate);
    if (!(rate.value >= 0 && rate.value < Infinity))
      this.#fail(process, `The rate of ${action} is ${rate.value}.`);
    return rate.value === 0 ? [] : [{ action, rate, next: this.#localOf(next) }];
  }

  #rateOf(sum: RateExpression): Rate {
    if (sum.is !== 'name' && sum.is !== 'operation')
      return { value: sum.is === 'number' ? sum.value : 1, isPassive: sum.is === 'passive' };
    if (sum.is === 'name') {
      const rate = this.#rates.get(sum.name) ?? this.#through(sum, this.#sums, (body) => this.#rateOf(body));
      this.#rates.set(sum.name, rate);
      return rate;
    }
    const [left, right] = [this.#rateOf(sum.left), this.#rateOf(sum.right)];
    const [a, b] = [left.value, right.value];
    const isMeant = {
      '+': left.isPassive === right.isPassive,
      '-': !left.isPassive && !right.isPassive,
      '*': !left.isPassive || !right.isPassive,
      '/': !right.isPassive,
    }[sum.sign];
    if (!isMeant) this.#fail(sum, 'A passive rate can only be weighted, as in 3*infty.');
    return {
      value: { '+': a + b, '-': a - b, '*': a * b, '/': a / b }[sum.sign],
      isPassive: left.isPassive || right.isPassive,
    };
  }

  #alphabetOf(part: SystemEquation): Set<string> {
    if (part.is === 'hiding')
      return new Set([...this.#alphabetOf(part.of)].filter((action) => !part.actions.has(action)));
    if (part.is === 'cooperation')
      return new Set([...this.#alphabetOf(part.left), ...this.#alphabetOf(part.right)]);
    const starts = this.leaves.slice(part.index, part.index + 1).map(({ start }) => start);
    const locals = closure(starts, ({ activities }) => activities.map(({ next }) => next));
    return new Set([...locals].flatMap(({ activities }) => activities.map(({ action }) => action)));
  }

  /** Follows a name to its definition. */
  #through<Body, Result>(
    use: { name: string; line: number },
    bodies: Map<string, Body>,
    read: (body: Body) => Result,
  ): Result {
    const body = bodies.get(use.name);
    if (body === undefined)
      return this.#fail(use, `${quoted(use.name)} is not defined.${nearest(use.name, [...bodies.keys()])}`);
    if (this.#open.has(use.name)) this.#fail(use, `${quoted(use.name)} is defined by itself.`);
    this.#open.add(use.name);
    const result = read(body);
    this.#open.delete(use.name);
    return result;
  }

  #failAsStatic(process: Process): never {
    return this.#fail(
      process,
      'Cooperation, hiding and arrays cannot follow a prefix, or be part of a choice.',
    );
  }

  #fail({ line }: { line: number }, message: string): never {
    throw new InputError(`${this.#path}:${line}: ${message}`);
  }
}

/** Builds the model of a parsed file. The rates in `given` replace those of the same names in the file. */
export function modelOf(syntax: Syntax, path: string, given: ReadonlyMap<string, number> = new Map()): Model {
  const resolver = new Resolver(syntax, path, given);
  try {
    return { system: resolver.partOf(syntax.system), leaves: resolver.leaves };
  } catch (error) {
    throw error instanceof RangeError ? new InputError(`${path} is nested too deeply.`) : error;
  }
}
