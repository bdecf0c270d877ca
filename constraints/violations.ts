import { Condition } from './condition.js';
import type { Constraint, Sample } from './variables.js';

export interface Interval {
  fromMs: number;
  /** It is null while the violation lasts. */
  toMs: number | null;
  /** The values that the expression read when it became false, by path. */
  observed: Record<string, unknown>;
}

const maxIntervals = 1000;

/**
 * Follows one constraint over a series of samples. A violation is an interval in which the constraint was false for
 * at least its grace period.
 */
export class ViolationTracker {
  readonly constraint: Constraint;
  /** Only the first thousand violations are kept. `violationCount` counts all of them. */
  readonly violations: Interval[] = [];
  violationCount = 0;
  /** The number of samples for which the constraint could be evaluated to true or false. */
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

  /** Whether the constraint is false now, but has not been for long enough to count as a violation. */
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
