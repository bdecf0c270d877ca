import type { Norms } from '../parts/norms.js';
import type { JudgingContext } from '../context/judging-context.js';

/** A hop on the way to an end, on which the scenario's key does not find the events. */
export interface KeyGap {
  from: string;
  to: string;
  /** The field of those messages that does hold the keys, if the adapter found one. */
  field: string | undefined;
  /** The key has a value there, but not that of the event. Otherwise it has none. */
  hasOtherValues: boolean;
}

/** Past such a hop every event looks lost, though nothing is wrong but the scenario. */
export function keyGapsOf(context: JudgingContext, norms: Norms): KeyGap[] {
  const { flow } = context.ledger;
  const unmatched = context.system.final?.unmatched ?? [];
  const ends = context.ends.flat().map(({ component }) => component);
  const leadsToAnEnd = (name: string): boolean => ends.some((end) => context.reaches(name, end));
  const mayLeadToAnEnd = (name: string): boolean => leadsToAnEnd(name) || flow.keylessSenders.has(name);
  const gaps = new Map<string, KeyGap>();

  for (const route of unmatched.filter(({ keyless }) => keyless > 0)) {
    const { component: from, field } = route;
    // Programs also exchange messages that are no events, as Celery's workers do. Their events do get on.
    if (field === undefined && leadsToAnEnd(from)) continue;
    const receivers = context
      .queuesOf(route)
      .flatMap((queue) => context.consumersAfter(queue, route.routingKey));
    for (const to of receivers.filter((name) => name !== from && mayLeadToAnEnd(name))) {
      const isPastTheEnd = ends.includes(from) && !ends.includes(to);
      const isSideBranch = leadsToAnEnd(from) && !leadsToAnEnd(to);
      if (!isPastTheEnd && !isSideBranch && gaps.get(`${from}\0${to}`)?.field === undefined)
        gaps.set(`${from}\0${to}`, { from, to, field, hasOtherValues: false });
    }
  }

  const areRequestsLost = norms.requests.made > 0 && norms.requests.followed === 0;
  for (const [from, receivers] of norms.starts) {
    const isGivenEvents = flow.receivers.has(from)
      ? !norms.relays.has(from) && !ends.includes(from)
      : areRequestsLost;
    const { field } = unmatched.find((route) => route.component === from && route.field !== undefined) ?? {};
    for (const to of isGivenEvents ? [...receivers].filter(leadsToAnEnd) : [])
      gaps.set(`${from}\0${to}`, { from, to, field, hasOtherValues: true });
  }
  return [...gaps.values()];
}
