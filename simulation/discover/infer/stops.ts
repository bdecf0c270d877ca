import { plain } from '../../../base/text.js';
import type { SeenComponent } from '../watch/traffic.js';
import { explanationFor } from './conditions.js';
import type { SeenEvent } from './events.js';
import type { Flow, Passage } from './flow.js';
import { examplesOf, type Inference, share } from './inference.js';

export type Components = ReadonlyMap<string, Pick<SeenComponent, 'hasComplained' | 'queues'>>;

/** The events that a component took and did not send on, though it sends others on. */
export interface Stop {
  component: string;
  events: SeenEvent[];
  /** The entry for `mayEndAt`, if the stop looks like a filter's. */
  filter: Inference | undefined;
}

export const filterOrBug =
  'If that is a filter, delete guess: true from its entry under mayEndAt. If it is a bug, delete the entry.';

/** A condition that holds for just these of a component's events. There is none if the component showed signs of failing. */
export function filterFor(
  stopped: readonly Passage[],
  others: readonly Passage[],
  components: Components,
): string | undefined {
  const messagesOf = (passages: readonly Passage[]) =>
    passages.map(({ deliveries }) => deliveries[0].message);
  const hasComplained = components.get(stopped[0]?.deliveries[0].component ?? '')?.hasComplained;
  return hasComplained || stopped.some(({ hasFailed }) => hasFailed)
    ? undefined
    : explanationFor(messagesOf(stopped), messagesOf(others));
}

/** Finds the stops, and a sentence for each that the user has to look at. */
export function stopsOf(flow: Flow, components: Components): { stops: Stop[]; doubts: string[] } {
  const doubts: string[] = [];
  const stops = [...flow.passages].flatMap(([component, passages]): Stop[] => {
    const name = plain(component);
    const failed = passages.filter(({ hasFailed }) => hasFailed).map(({ event }) => event);
    if (failed.length > 0)
      doubts.push(
        `${name} rejected, parked or never acked ${share(failed.length, passages.length)}. A run counts those as lost.${examplesOf(failed)}`,
      );
    const passed = passages.filter(({ forwarded }) => forwarded.length > 0);
    const stopped = passages.filter(({ forwarded, hasFailed }) => forwarded.length === 0 && !hasFailed);
    const events = stopped.map(({ event }) => event);
    if (passed.length === 0 || stopped.length === 0)
      return [{ component, events: failed, filter: undefined }];
    const isHttp = passages[0]?.deliveries[0].queue === '';
    const where = isHttp ? undefined : filterFor(stopped, passed, components);
    const seen = `${name} sent nothing on for ${share(stopped.length, passages.length)}`;
    doubts.push(
      where === undefined
        ? `${seen}. That may be a bug, so a run counts them as lost. If it is meant, list ${name} under mayEndAt.${examplesOf(events)}`
        : `${seen}: just those with ${plain(where)}. ${filterOrBug}`,
    );
    const filter = where && {
      value: { component, where, guess: true },
      basis: `${seen}, and this is true of just those.`,
      isGuess: true,
    };
    return [{ component, events: [...events, ...failed], filter: filter || undefined }];
  });
  return { stops, doubts };
}
