import { has, type Step } from './steps.js';
import { mishapAfter } from './stop.js';
import type { Survey } from './survey.js';
import type { Trail } from './trail.js';

export interface Source {
  state: 'emitted' | 'refused' | 'uncertain' | 'repeated';
  component: string;
  /** On the judge's clock. */
  startMs: number;
}

const startOf = (steps: readonly Step[]): number =>
  steps.reduce((first, step) => Math.min(first, step.incarnation.corrected(step.startMs)), Infinity);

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
      proof && { state: 'emitted', component: proof.from || proof.component, startMs: startOf(trail.steps) }
    );
  }

  const accepted = firsts.filter(
    (publish) =>
      trail.deliveriesOf(publish).length > 0 ||
      (has(publish, 'confirming') ? publish.confirmed : !publish.refused),
  );
  const source = { component: first.component, startMs: startOf(firsts) };
  if (accepted.length === 0) {
    const isRefused = firsts.every(
      (publish) => publish.refused || (publish.incarnation.ending && survey.isWitnessed(publish.incarnation)),
    );
    return {
      ...source,
      state: receivers.size > 0 && !has(first, 'http') ? 'emitted' : isRefused ? 'refused' : 'uncertain',
    };
  }
  // A source that died or was cut off may rightly send again what it had sent, as may one whose message was dropped.
  const routes = accepted
    .filter(
      (publish) =>
        !has(publish, 'withheld') &&
        !trail.deliveriesOf(publish).some((delivery) => has(delivery, 'withheld')),
    )
    .map(({ incarnation, number, exchange, routingKey }) =>
      JSON.stringify([
        mishapAfter(incarnation, number) && [incarnation.id, incarnation.severAfter(number)],
        exchange,
        routingKey,
      ]),
    );
  return { ...source, state: new Set(routes).size < routes.length ? 'repeated' : 'emitted' };
}
