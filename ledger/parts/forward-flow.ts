import { closure } from '../../base/sets.js';
import { has } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import { Trail } from '../fold/trail.js';

/** Enough lifecycles to show every component that starts one. */
const maxSampled = 200;

/**
 * The flow between components, without the hops that lead back: a retry, a reply, or news of a status. Within a
 * circle of components, forward is away from where the events start.
 */
export class ForwardFlow {
  readonly #context: JudgingContext;
  readonly #reach = new Map<string, Set<string>>();
  readonly #depths = new Map<string, number>();
  #distances: Map<string, number> | undefined;

  constructor(context: JudgingContext) {
    this.#context = context;
  }

  isForward(from: string, to: string): boolean {
    if (!this.#context.reaches(to, from)) return true;
    if (from === to) return false;
    const distances = (this.#distances ??= this.#distancesFromSources());
    return (distances.get(from) ?? Infinity) < (distances.get(to) ?? -Infinity);
  }

  /** A component reaches itself. */
  reaches(from: string, to: string): boolean {
    const { next } = this.#context.ledger.flow;
    const onward = (name: string): string[] =>
      [...(next.get(name) ?? [])].filter((other) => this.isForward(name, other));
    const reach = this.#reach.get(from) ?? closure([from], onward);
    this.#reach.set(from, reach);
    return reach.has(to);
  }

  /** How many components lie upstream. */
  depthOf(component: string): number {
    const isUpstream = (name: string): boolean => name !== component && this.reaches(name, component);
    const depth =
      this.#depths.get(component) ?? [...this.#context.ledger.flow.next.keys()].filter(isUpstream).length;
    this.#depths.set(component, depth);
    return depth;
  }

  #distancesFromSources(): Map<string, number> {
    const { ledger, system } = this.#context;
    const distances = new Map<string, number>();
    let sampled = 0;
    // A judgement in passing may have seen only the middle of a lifecycle.
    for (const key of system.final ? ledger.keys() : []) {
      if (sampled++ >= maxSampled) break;
      const trail = new Trail(ledger.stepsOf(key));
      const isFirst = trail.publishes.filter(
        (step) => !has(step, 'http') && trail.causesOf(step).length === 0,
      );
      for (const { component } of isFirst) {
        const wasGiven = trail.deliveries.some(
          (step) =>
            step.component === component &&
            ![...trail.ancestorsOf(step)].some((each) => each.component === component),
        );
        if (!wasGiven) distances.set(component, 0);
      }
    }
    for (const [name, distance] of distances)
      for (const next of ledger.flow.next.get(name) ?? [])
        if (!distances.has(next)) distances.set(next, distance + 1);
    return distances;
  }
}
