import { addTo } from '../../base/sets.js';
import { has, type Publish, startOf, type TrailStep } from '../fold/steps.js';
import { interruptionAfter } from '../stops/stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/**
 * Where and when a lifecycle began. `state` says whether the event got in. It is `uncertain` if a publish may still be
 * confirmed, and `repeated` if the source sent several different events under this key.
 */
export interface Source {
  state: 'emitted' | 'refused' | 'uncertain' | 'repeated';
  component: string;
  /** When the event was first sent, corrected to our own clock. */
  startMs: number;
  /** The steps of which the earliest gave `startMs`. */
  firsts: readonly TrailStep[];
}

/** The name that is shown for an event's source when we cannot tell which component it was. */
const anySource = 'the source';

const earliestOf = (steps: readonly TrailStep[]): number =>
  steps.reduce((first, step) => Math.min(first, startOf(step)), Infinity);

const startIn = (firsts: readonly TrailStep[]): Pick<Source, 'startMs' | 'firsts'> => ({
  startMs: earliestOf(firsts),
  firsts,
});

function firstPublishes(trail: Trail, isSource: (component: string) => boolean): Publish[] {
  const receivers = new Set(trail.deliveries.map((delivery) => delivery.component));
  const roots = trail.publishes.filter(
    (publish) =>
      isSource(publish.component) &&
      (has(publish, 'root') || has(publish, 'wire') || !receivers.has(publish.component)),
  );
  // A batch that is sent from a timer has no parent either. It is not a source's publish, since its sender had received
  // the event.
  const outside = roots.filter((publish) => !receivers.has(publish.component));
  const requests = outside.filter((publish) => has(publish, 'http'));
  if (requests.length > 0) return requests;
  return outside.length > 0 ? outside : roots.filter((publish) => trail.ancestorsOf(publish).size === 0);
}

/** The source of an event that `accepted` lists, and whose first publish we did not see. */
function unseenSource(trail: Trail, context: JudgingContext): Source {
  const senders =
    context.system.final?.producers.filter((name) => !context.ledger.flow.receivers.has(name)) ?? [];
  const component = trail.steps[0]?.component ?? (senders.length === 1 ? senders[0] : undefined) ?? anySource;
  return { state: 'emitted', component, ...startIn(trail.steps) };
}

/** Decides whether an event got in, when no attempt to send it was answered with a confirm or a 2xx. */
function stateOfUnanswered(
  firsts: readonly Publish[],
  trail: Trail,
  context: JudgingContext,
): Source['state'] {
  const { final } = context.system;
  if (trail.deliveries.length > 0 && !firsts.some((publish) => has(publish, 'http'))) return 'emitted';
  if (final?.accepted) return 'refused';
  // A producer has no caller to tell, so what it does not send again after a nack is lost.
  if (firsts.every(({ refused, component }) => refused && final?.producers.includes(component)))
    return 'emitted';
  const isOver = ({ refused, incarnation }: Publish): boolean =>
    refused || (incarnation.ending !== undefined && context.isFullyObserved(incarnation));
  return firsts.every(isOver) ? 'refused' : 'uncertain';
}

/** Whether the scenario shows that several messages from a source are the parts of one event, or its resends. */
function isOneEvent(
  key: string,
  publishes: readonly Publish[],
  { system: { final } }: JudgingContext,
): boolean {
  if (final?.ends.some(({ store, partsOf }) => store?.namesParts || (partsOf(key) ?? 0) > 1)) return true;
  return (
    final?.accepted?.has(key) === true && publishes.every(({ digest }) => digest === publishes[0]?.digest)
  );
}

/** How a lifecycle began. Undefined for messages that no source of this run started. */
export function sourceOf(key: string, trail: Trail, context: JudgingContext): Source | undefined {
  const { sources } = context.rules;
  const isSource = (component: string): boolean => sources?.includes(component) ?? true;
  const isAccepted = context.system.final?.accepted?.has(key) ?? false;
  const firsts = firstPublishes(trail, isSource);
  const [first] = firsts;
  if (!first) {
    // A delivery proves a publish that we missed, or that came from a program with no adapter.
    const proof = trail.deliveries.find(({ from }) => (from === '' ? !sources : isSource(from)));
    if (proof) return { state: 'emitted', component: proof.from || proof.component, ...startIn(trail.steps) };
    return isAccepted ? unseenSource(trail, context) : undefined;
  }

  const answered = firsts.filter(
    (publish) =>
      trail.deliveriesOf(publish).length > 0 ||
      (has(publish, 'confirming') ? publish.confirmed : !publish.refused),
  );
  const source = { component: first.component, ...startIn(firsts) };
  if (answered.length > 0)
    return {
      ...source,
      state: repeats(answered, trail) && !isOneEvent(key, answered, context) ? 'repeated' : 'emitted',
    };
  return { ...source, state: isAccepted ? 'emitted' : stateOfUnanswered(firsts, trail, context) };
}

/**
 * Whether the source sent more than one event under this key. The same body by several routes is one event. So is a
 * resend after a drop, a death or a broken connection.
 */
function repeats(publishes: readonly Publish[], trail: Trail): boolean {
  if (publishes.length < 2) return false;
  const attempts = new Map<string, Set<Publish>>();
  for (const publish of publishes) {
    const { incarnation, number } = publish;
    if ([publish, ...trail.deliveriesOf(publish)].some((step) => has(step, 'withheld'))) continue;
    addTo(
      attempts,
      interruptionAfter(incarnation, number) ? `${incarnation.id} ${incarnation.breakAfter(number)}` : '',
      publish,
    );
  }
  return [...attempts.values()].some(([...sent]) => {
    const routes = new Set(sent.map(({ exchange, routingKey }) => JSON.stringify([exchange, routingKey])));
    return routes.size < sent.length || sent.some(({ digest }) => digest !== sent[0]?.digest);
  });
}
