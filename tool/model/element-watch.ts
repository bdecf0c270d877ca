import { toolsId } from '../../schemas/model/default.js';
import { newViolation, type Violation } from '../../schemas/model/generated/model.js';
import type { Metamodels } from './metamodels/metamodels.js';
import type { Snapshot } from './elements/snapshot.js';
import type { Containers } from '../../base/sets.js';

/** An element for which a constraint is false. It becomes a `Violation` at `dueMs`, when its grace period is over. */
interface Breach {
  className: string;
  violation: Violation;
  dueMs: number;
}

/** Checks each element against the constraints of its class, as the newest version of the metamodel states them. */
export class ElementWatch {
  readonly #snapshot: Snapshot;
  readonly #metamodels: Pick<Metamodels, 'current' | 'read'>;
  readonly #touched = new Set<string>();
  /** The breaches by the element's id, and then by the constraint's expression. */
  readonly #breaches = new Map<string, Map<string, Breach>>();
  readonly #inGrace = new Set<Breach>();

  constructor(snapshot: Snapshot, metamodels: Pick<Metamodels, 'current' | 'read'>) {
    this.#snapshot = snapshot;
    this.#metamodels = metamodels;
    snapshot.on('change', ({ after, change: { id } }) => {
      if (this.#breaches.has(id) || (after && metamodels.current(after.type).constraints.length > 0))
        this.#touched.add(id);
    });
  }

  get containers(): Containers {
    return { touched: this.#touched, breaches: this.#breaches, inGrace: this.#inGrace };
  }

  get violated(): Breach[] {
    return [...this.#breaches.values()]
      .flatMap((own) => [...own.values()])
      .filter((breach) => !this.#inGrace.has(breach));
  }

  /** Marks the elements to be checked again, after a metamodel was added or removed. */
  reconsider(): void {
    for (const { id, type } of this.#snapshot.elements())
      if (this.#breaches.has(id) || this.#metamodels.current(type).constraints.length > 0)
        this.#touched.add(id);
  }

  /** Checks the elements that have changed since the last call. */
  check(nowMs: number): void {
    const touched = [...this.#touched];
    this.#touched.clear();
    for (const id of touched) this.#checkElement(id, nowMs);
  }

  tick(nowMs: number): void {
    this.check(nowMs);
    for (const breach of this.#inGrace) this.#raiseIfDue(breach, nowMs);
  }

  #checkElement(id: string, nowMs: number): void {
    const stored = this.#snapshot.get(id);
    const before = this.#breaches.get(id) ?? new Map<string, Breach>();
    const after = new Map<string, Breach>();
    const element = stored && this.#metamodels.read(stored);
    for (const constraint of stored ? this.#metamodels.current(stored.type).constraints : []) {
      const { expression, graceMs } = constraint;
      const observed = element && constraint.breachBy(element);
      if (!observed) continue;
      const violation = newViolation({
        id: toolsId('violation', 'element', id, expression),
        expression,
        element: id,
        since: Math.round(nowMs),
        observed,
      });
      after.set(
        expression,
        before.get(expression) ?? { className: element.$class, violation, dueMs: nowMs + graceMs },
      );
    }
    if (after.size > 0) this.#breaches.set(id, after);
    else this.#breaches.delete(id);
    for (const [expression, breach] of before) {
      if (!after.has(expression) && !this.#inGrace.delete(breach))
        this.#snapshot.derive([], 'mutation', [breach.violation.id]);
    }
    for (const [expression, breach] of after) {
      if (!before.has(expression)) this.#raiseIfDue(breach, nowMs);
    }
  }

  #raiseIfDue(breach: Breach, nowMs: number): void {
    if (nowMs < breach.dueMs) return void this.#inGrace.add(breach);
    this.#inGrace.delete(breach);
    this.#snapshot.derive([breach.violation], 'mutation');
  }
}
