import type { Change } from '../../../schemas/generated.js';
import type { Violation } from '../../../schemas/model/generated/model.js';
import { jsonOf } from '../../../schemas/model/values.js';
import type { Manifest } from '../../recording/manifest.js';

const maxKept = 1000;

/** Keeps the first thousand violations that the Tool reports of constraints in metamodels, each with when it ended. */
export class ViolationLog {
  readonly #entries: { violation: Violation; toMs: number | null }[] = [];

  get records(): Manifest['elementViolations'] {
    return this.#entries.map(({ violation: { expression, element, since, observed }, toMs }) => ({
      expression,
      fromMs: since,
      toMs,
      observed: { id: element, ...(JSON.parse(jsonOf(observed)) as object) },
    }));
  }

  take(violation: Violation, op: Change['op'], timeMs: number): void {
    const open = this.#entries.find((entry) => entry.violation.id === violation.id && entry.toMs === null);
    if (open && op === 'remove') open.toMs = timeMs;
    // A violation with no element is that of a component's constraint, which the run checks by itself.
    if (!open && op === 'add' && violation.element !== null && this.#entries.length < maxKept)
      this.#entries.push({ violation, toMs: null });
  }
}
