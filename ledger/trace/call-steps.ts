import type { JudgingContext } from '../context/judging-context.js';
import type { CallRecord } from '../fold/calls.js';
import type { Incarnation } from '../fold/incarnation.js';
import type { CallOutcome } from '../../schemas/call.js';
import { faultKind } from '../../schemas/observation.js';

/** A call that a component made for an event, or a fault's hit on one, in the words of a trace. */
export interface CallStep {
  incarnation: Incarnation;
  number: number;
  component: string;
  /** Such as `db: INSERT shipments`. */
  route: string;
  /** Such as `committed`. */
  fact: string;
  isHit: boolean;
  /** Both are corrected to our own clock. */
  startMs: number;
  endMs: number;
}

const outcomeWords: Record<CallOutcome, string> = {
  committed: 'committed',
  unchanged: 'changed nothing',
  partly: 'may have changed nothing',
  rolledBack: 'rolled back',
  failed: 'failed',
  unknown: 'outcome unknown',
};

/** A pattern of HTTP calls starts with their method. */
const actionOf = ({ verb, target }: CallRecord): string =>
  `${verb} ${target.replace(/^(\*|[A-Z]+) (?=\/)/, '')}`.trim();

/** The calls of one event, and the hits of faults on them, in the order in which they ended. */
export function callStepsOf(key: string, context: JudgingContext): CallStep[] {
  const calls = context.callsOf(key).map((call) => ({
    ...call,
    isHit: false,
    route: `${call.dependency}: ${actionOf(call)}`,
    fact: call.kind === 'read' && call.outcome === 'committed' ? 'answered' : outcomeWords[call.outcome],
  }));
  const hits = context.ledger.calls.hitsOn(key).map((hit) => ({
    ...hit,
    isHit: true,
    route: hit.dependency,
    fact: `${faultKind(hit.fault)} ${hit.point}`,
    startMs: hit.timeMs,
    endMs: hit.timeMs,
  }));
  return [...calls, ...hits]
    .map(({ incarnation, number, component, route, fact, isHit, startMs, endMs }) => ({
      incarnation,
      number,
      component,
      route,
      fact,
      isHit,
      startMs: incarnation.corrected(startMs),
      endMs: incarnation.corrected(endMs),
    }))
    .sort((a, b) => a.endMs - b.endMs || a.number - b.number);
}
