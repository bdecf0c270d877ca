import { Condition } from './condition.js';
import type { Constraint, Sample } from './variables.js';

export interface Interval {
  fromMs: number;
  /** Null while it lasts. */
  toMs: number | null;
  /** What the constraint read when it became false. */
  observed: Record<string, unknown>;
}

const maxIntervals = 1000;

/** Folds samples into the intervals in which one constraint was false for at least its grace. */
export class ViolationTracker {
  readonly constraint: Constraint;
  /** The first thousand. */
  readonly violations: Interval[] = [];
  violationCount = 0;
  /** How many samples gave true or false. */
  answers = 0;
  error: string | undefined;
  readonly #condition: Condition | undefined;
  #open: Interval | undefined;
  #isCounted = false;

  constructor(constraint: Constraint) {
    this.constraint = constraint;
    this.error = constraint.problem;
    this.#condition = this.error === undefined ? new Condition(constraint) : undefined;
  }

  get current(): Interval | undefined {
    return this.#isCounted ? this.#open : undefined;
  }

  /** It is false, and not yet for as long as its grace. */
  get isInGrace(): boolean {
    return this.#open !== undefined && !this.#isCounted;
  }

  take(sample: Sample): void {
    if (!this.#condition) return;
    const { timeMs } = sample;
    const answer = this.#condition.of(sample);
    if (answer.is === 'error') return void (this.error ??= answer.reason);
    if (answer.is !== 'no data') this.answers++;
    if (answer.is === 'false') this.#open ??= { fromMs: timeMs, toMs: null, observed: answer.observed };
    const open = this.#open;
    if (!open) return;
    if (!this.#isCounted && timeMs - open.fromMs >= this.constraint.graceMs) {
      this.#isCounted = true;
      if (++this.violationCount <= maxIntervals) this.violations.push(open);
    }
    if (answer.is === 'false') return;
    open.toMs = timeMs;
    this.#open = undefined;
    this.#isCounted = false;
  }
}
