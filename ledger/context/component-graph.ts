import { closure } from '../../base/sets.js';

/** Answers which components lie downstream of which. It caches its answers, so the hops must not change meanwhile. */
export class ComponentGraph {
  /** Whether the graph follows the hop between these two components. */
  readonly follows: (from: string, to: string) => boolean;
  readonly #next: ReadonlyMap<string, ReadonlySet<string>>;
  readonly #reached = new Map<string, Set<string>>();
  readonly #depths = new Map<string, number>();

  /** `next` has the components to which each one sends. */
  constructor(
    next: ReadonlyMap<string, ReadonlySet<string>>,
    follows: ComponentGraph['follows'] = () => true,
  ) {
    this.#next = next;
    this.follows = follows;
  }

  /** Whether an event can get from one component to the other. Every component reaches itself. */
  reaches(from: string, to: string): boolean {
    let reached = this.#reached.get(from);
    if (!reached) {
      reached = closure([from], (name) =>
        [...(this.#next.get(name) ?? [])].filter((next) => this.follows(name, next)),
      );
      this.#reached.set(from, reached);
    }
    return reached.has(to);
  }

  /** How many components lie upstream of this one. Sorting by it puts components in the order of the flow. */
  depthOf(component: string): number {
    const isUpstream = (name: string): boolean => name !== component && this.reaches(name, component);
    const depth = this.#depths.get(component) ?? [...this.#next.keys()].filter(isUpstream).length;
    this.#depths.set(component, depth);
    return depth;
  }
}
