import type { Judgement } from '../../../ledger/judge/judge.js';
import { endOf, startOf, type TrailStep } from '../../../ledger/fold/steps.js';
import { byText } from '../../../base/sets.js';
import type { CriticalPath } from '../../recording/report.js';

const maxPaths = 1000;

const highest = (steps: readonly TrailStep[], rank: (step: TrailStep) => number): TrailStep | undefined =>
  steps.toSorted((a, b) => rank(b) - rank(a))[0];

/**
 * Gives the chain of deliveries that decided a lifecycle's latency. It starts at the end that finished last, and walks
 * back to the latest cause of each step.
 */
function chainOf({ trail, handled }: Judgement): CriticalPath['steps'] {
  const firsts = handled.flatMap((steps) => highest(steps, (step) => -endOf(step)) ?? []);
  const chain: CriticalPath['steps'] = [];
  let step = highest(firsts, endOf);
  let passedOnMs = step ? endOf(step) : 0;
  for (let left = trail.steps.length; step && left > 0; left--) {
    const cause = highest(trail.causesOf(step), startOf);
    if (step.type === 'delivery') {
      const waitMs = Math.max(0, startOf(step) - startOf(cause ?? step));
      chain.unshift({ component: step.component, waitMs, workMs: Math.max(0, passedOnMs - startOf(step)) });
    }
    passedOnMs = startOf(step);
    step = cause;
  }
  return chain;
}

/** Finds the chain of components that most often decided how long a lifecycle took. */
export class PathMeter {
  /** Each distinct chain of components. Its times are still sums here, and `report` turns them into means. */
  readonly #paths = new Map<string, CriticalPath>();

  take(judgement: Judgement): void {
    const steps = judgement.outcome.class === 'succeeded' ? chainOf(judgement) : [];
    if (steps.length === 0) return;
    const name = JSON.stringify(steps.map(({ component }) => component));
    const path = this.#paths.get(name);
    if (!path && this.#paths.size < maxPaths) this.#paths.set(name, { lifecycles: 1, steps });
    if (!path) return;
    path.lifecycles++;
    path.steps.forEach((sum, index) => {
      sum.waitMs += steps[index]?.waitMs ?? 0;
      sum.workMs += steps[index]?.workMs ?? 0;
    });
  }

  get report(): CriticalPath | null {
    const [[, path] = []] = [...this.#paths].sort(
      ([aName, a], [bName, b]) => b.lifecycles - a.lifecycles || byText(aName, bName),
    );
    if (!path) return null;
    const mean = (sumMs: number): number => Math.round((sumMs / path.lifecycles) * 1000) / 1000;
    const steps = path.steps.map(({ component, waitMs, workMs }) => ({
      component,
      waitMs: mean(waitMs),
      workMs: mean(workMs),
    }));
    return { ...path, steps };
  }
}
