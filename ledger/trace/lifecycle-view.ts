import { type Outcome, partsOfSuccess } from '../outcome.js';
import type { Trace } from './trace.js';

/** A lifecycle as the Tool lists it and announces it. Only a lost or unknown one has a hop and a cause. */
export interface LifecycleView {
  key: string;
  outcome: Outcome['class'];
  from: string | null;
  to: string | null;
  cause: string | null;
  detail: string | null;
  duplicated: boolean;
  recovered: boolean;
  late: boolean;
  filtered: boolean;
  elapsedMs: number | null;
  /** When it was counted under this outcome, in ISO 8601. Null while it is still open. */
  countedAt: string | null;
}

export type TracedLifecycle = LifecycleView & Omit<Trace, 'key' | 'outcome'>;

export function viewOf(key: string, outcome: Outcome, countedAtMs: number | undefined): LifecycleView {
  const { from = null, to = null, cause = null, detail = null } = 'loss' in outcome ? outcome.loss : {};
  const is = (part: (typeof partsOfSuccess)[number]): boolean =>
    outcome.class === 'succeeded' && outcome[part];
  const elapsedMs = 'elapsedMs' in outcome ? outcome.elapsedMs : undefined;
  return {
    key,
    outcome: outcome.class,
    from,
    to,
    cause,
    detail,
    duplicated: is('duplicated'),
    recovered: is('recovered'),
    late: is('late'),
    filtered: is('filtered'),
    elapsedMs: elapsedMs === undefined ? null : Math.round(elapsedMs * 1000) / 1000,
    countedAt: countedAtMs === undefined ? null : new Date(countedAtMs).toISOString(),
  };
}

export function outcomeIn(view: LifecycleView): Outcome {
  const { outcome, from, to, cause, detail, duplicated, recovered, late, filtered, elapsedMs } = view;
  if (outcome === 'refused') return { class: outcome };
  if (outcome === 'succeeded')
    return { class: outcome, duplicated, recovered, late, filtered, elapsedMs: elapsedMs ?? undefined };
  return {
    class: outcome,
    loss: { from: from ?? '', to: to ?? '', cause: cause ?? '', detail: detail ?? undefined },
  };
}

export const traceIn = ({ steps, neverHappened, unmet, ...view }: TracedLifecycle): Trace => ({
  key: view.key,
  outcome: outcomeIn(view),
  steps,
  neverHappened,
  unmet,
});

/** How the lifecycles of a system stand, as the Tool announces it. Each is in exactly one of the four counts. */
export interface CountsView {
  succeeded: number;
  open: number;
  lost: number;
  unknown: number;
  /** Whether nobody has stated the ends, so that no lifecycle counts as succeeded. */
  areEndsGuessed: boolean;
  /** The counts cover one key in this many. */
  sampleOneIn: number;
  losses: { from: string; to: string; cause: string; count: number }[];
}
