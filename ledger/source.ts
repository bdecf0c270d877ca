import { addTo } from '../schemas/sets.js';
import { has, type Publish, startOf, type Step } from './steps.js';
import { mishapAfter } from './stop.js';
import type { Survey } from './survey.js';
import type { Trail } from './trail.js';

export interface Source {
  state: 'emitted' | 'refused' | 'uncertain' | 'repeated';
  component: string;
  /** On the judge's clock. */
  startMs: number;
}

const earliestOf = (steps: readonly Step[]): number =>
  steps.reduce((first, step) => Math.min(first, startOf(step)), Infinity);

/** How a lifecycle began. Undefined for messages that no source of this run started. */
export function sourceOf(trail: Trail, survey: Survey): Source | undefined {
  const { sources } = survey.rules;
  const receivers = new Set(trail.deliveries.map((delivery) => delivery.component));
  const isSource = (component: string): boolean => sources?.includes(component) ?? true;
  const roots = trail.publishes.filter(
    (publish) =>
      isSource(publish.component) &&
      (has(publish, 'root') || has(publish, 'wire') || !receivers.has(publish.component)),
  );
  // A batch sent from a timer has no parent either, but its component had been given the event.
  const outside = roots.filter((publish) => !receivers.has(publish.component));
  const firsts =
    outside.length > 0 ? outside : roots.filter((publish) => trail.ancestorsOf(publish).size === 0);
  const [first] = firsts;
  if (!first) {
    // A delivery proves a publish that we missed, or that came from a program with no adapter.
    const proof = trail.deliveries.find(({ from }) => (from === '' ? !sources : isSource(from)));
    return (
      proof && {
        state: 'emitted',
        component: proof.from || proof.component,
        startMs: earliestOf(trail.steps),
      }
    );
  }

  const accepted = firsts.filter(
    (publish) =>
      trail.deliveriesOf(publish).length > 0 ||
      (has(publish, 'confirming') ? publish.confirmed : !publish.refused),
  );
  const source = { component: first.component, startMs: earliestOf(firsts) };
  if (accepted.length === 0) {
    const isRefused = firsts.every(
      (publish) => publish.refused || (publish.incarnation.ending && survey.isWitnessed(publish.incarnation)),
    );
    return {
      ...source,
      state: receivers.size > 0 && !has(first, 'http') ? 'emitted' : isRefused ? 'refused' : 'uncertain',
    };
  }
  return { ...source, state: repeats(accepted, trail) ? 'repeated' : 'emitted' };
}

/** One body down several routes is one event. A source may also send again after a drop, a death or a broken connection. */
function repeats(publishes: readonly Publish[], trail: Trail): boolean {
  if (publishes.length < 2) return false;
  const attempts = new Map<string, Set<Publish>>();
  for (const publish of publishes) {
    const { incarnation, number } = publish;
    if ([publish, ...trail.deliveriesOf(publish)].some((step) => has(step, 'withheld'))) continue;
    addTo(
      attempts,
      mishapAfter(incarnation, number) ? `${incarnation.id} ${incarnation.severAfter(number)}` : '',
      publish,
    );
  }
  return [...attempts.values()].some(([...sent]) => {
    const routes = new Set(sent.map(({ exchange, routingKey }) => JSON.stringify([exchange, routingKey])));
    return routes.size < sent.length || sent.some(({ digest }) => digest !== sent[0]?.digest);
  });
}
