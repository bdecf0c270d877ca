import type { Trail } from '../fold/trail.js';

/** A chain of more publishes and deliveries than this is taken for a cycle. Judging it would take quadratic time. */
const maxDepth = 400;

/** If the event goes round in a cycle, this is one of the components on it. */
export function componentOnCycle(trail: Trail): string | undefined {
  if (trail.steps.length <= maxDepth || trail.depth <= maxDepth) return undefined;
  const counts = new Map<string, number>();
  for (const { component } of trail.deliveries) counts.set(component, (counts.get(component) ?? 0) + 1);
  // The counts of a cycle's components differ by one, depending on when we look. So pick by name among the busy ones.
  const most = Math.max(...counts.values());
  return [...counts].flatMap(([name, count]) => (count * 2 > most ? [name] : [])).sort()[0] ?? '';
}
