import { ComponentGraph } from '../context/component-graph.js';
import type { JudgingContext } from '../context/judging-context.js';
import { has } from '../fold/steps.js';
import { Trail } from '../fold/trail.js';

/** This many lifecycles are taken to show every component that starts one. */
const maxSampled = 200;

/** For each component, the fewest hops to it from a component that starts lifecycles. */
function distancesFromSources({ ledger, system }: JudgingContext): Map<string, number> {
  const distances = new Map<string, number>();
  let sampled = 0;
  // While the system still runs we may have seen only the middle of a lifecycle, which would suggest a false source.
  for (const key of system.final ? ledger.keys() : []) {
    if (sampled++ >= maxSampled) break;
    const trail = new Trail(ledger.stepsOf(key));
    const uncaused = trail.publishes.filter(
      (step) => !has(step, 'http') && trail.causesOf(step).length === 0,
    );
    for (const { component } of uncaused) {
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

/**
 * The flow between components without the hops that lead back, such as a retry, a reply or a status update. Where
 * components form a cycle, a hop leads forward if it leads away from where the events start.
 */
export function forwardFlowOf(context: JudgingContext): ComponentGraph {
  let distances: Map<string, number> | undefined;
  return new ComponentGraph(context.ledger.flow.next, (from, to) => {
    if (!context.reaches(to, from)) return true;
    if (from === to) return false;
    distances ??= distancesFromSources(context);
    return (distances.get(from) ?? Infinity) < (distances.get(to) ?? -Infinity);
  });
}
