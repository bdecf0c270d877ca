import { closure } from '../../base/sets.js';
import { faultKind } from '../../schemas/observation.js';
import { messageId } from '../../schemas/origin.js';
import type { JudgingContext } from '../context/judging-context.js';
import { endOf, has, isConsumed, startOf, type TrailStep } from '../fold/steps.js';
import type { Judgement } from '../judge/judge.js';
import { causes, doubts, type Hop, type Outcome } from '../outcome.js';
import { callStepsOf } from './call-steps.js';

export interface TraceStep {
  id: string;
  type: TrailStep['type'] | 'call';
  component: string;
  instance: string;
  /** When the step started or, for a call, ended, counted from the start of the lifecycle. */
  atMs: number;
  tookMs: number;
  /** Where a publish was sent, the queue of a delivery, or the dependency and what a call asked of it. */
  route: string;
  /** What was observed of the step, in words such as "confirmed" or "redelivered". */
  facts: string[];
  /** The ids of the steps that led to this one, the latest last. */
  causes: string[];
}

/** The story of one lifecycle, as `eventsim trace` and the pages show it. */
export interface Trace {
  key: string;
  outcome: Outcome;
  /** Its publishes, deliveries and calls to dependencies, the earliest first. */
  steps: TraceStep[];
  /** The hops towards an end that other lifecycles took, but that this one never got to. */
  neverHappened: Hop[];
  /** The entries of `endsAt` that did not handle the event. */
  unmet: string[];
}

const rounded = (ms: number): number => Math.round(ms * 1000) / 1000;
const inTime = (steps: readonly TrailStep[]): TrailStep[] =>
  steps.toSorted((a, b) => startOf(a) - startOf(b));

const byDeath: ReadonlySet<string> = new Set([causes.kill, causes.stop, causes.crash, doubts.unproven]);

/**
 * The steps that the death of their process cut short. If a death lost the event or left it in doubt, that is the last
 * step which the dead process took there. Otherwise they are the deliveries that it had not settled.
 */
function cutShortIn({ outcome, trail }: Judgement): TrailStep[] {
  const ofDead = trail.steps.filter(({ incarnation }) => incarnation.died);
  const unsettled = ofDead.filter((step) => step.type === 'delivery' && !step.settled && !isConsumed(step));
  if (!('loss' in outcome) || !byDeath.has(outcome.loss.cause)) return unsettled;
  const at = (name: string): TrailStep[] => inTime(ofDead.filter(({ component }) => component === name));
  const [from, to] = [at(outcome.loss.from), at(outcome.loss.to)];
  const last =
    to.findLast((step) => step.type === 'delivery' && isConsumed(step)) ?? from.at(-1) ?? to.at(-1);
  return last ? [last] : [];
}

function factsOf(step: TrailStep, isCutShort: boolean): string[] {
  const { ending } = step.incarnation;
  const own =
    step.type === 'publish'
      ? [step.confirmed && 'confirmed', step.refused && 'refused', step.returned && 'returned']
      : [
          has(step, 'redelivered') && 'redelivered',
          has(step, 'deadLettered') && 'dead-lettered',
          has(step, 'invalid') && 'invalid',
          has(step, 'autoAck') ? 'auto-acked' : (step.settled ?? 'never settled'),
          step.handler === 'threw' && 'the handler threw',
        ];
  const facts = [
    has(step, 'tampered') && 'corrupted',
    ...(has(step, 'withheld') ? [`withheld by ${faultKind(step.fault)}`] : own),
    isCutShort && `its process ${ending === 'crashed' ? '' : 'was '}${ending} later`,
  ];
  return facts.filter((fact) => typeof fact === 'string');
}

function routeOf(step: TrailStep): string {
  if (step.type === 'delivery') return `queue ${step.queue}`;
  if (has(step, 'http')) return step.routingKey;
  return step.exchange === '' ? `queue ${step.routingKey}` : `${step.exchange}/${step.routingKey}`;
}

function missedHops({ outcome, trail }: Judgement, context: JudgingContext): Hop[] {
  if (!('loss' in outcome)) return [];
  const { next } = context.ledger.flow;
  const leadsToAnEnd = (name: string): boolean =>
    context.ends.flat().some((end) => context.reaches(name, end.component));
  const missedFrom = (from: string): string[] =>
    [...(next.get(from) ?? [])]
      .filter(leadsToAnEnd)
      .filter((to) => !trail.deliveries.some((step) => step.from === from && step.component === to))
      .sort();
  return [...closure([outcome.loss.to], missedFrom)].flatMap((from) =>
    missedFrom(from).map((to) => ({ from, to })),
  );
}

export function traceFrom(key: string, judgement: Judgement, context: JudgingContext): Trace {
  const { outcome, trail, source, handled } = judgement;
  const cutShort = cutShortIn(judgement);
  const steps = inTime(trail.steps).map((step) => ({
    id: step.id,
    type: step.type,
    component: step.component,
    instance: step.incarnation.instance,
    atMs: rounded(startOf(step) - source.startMs),
    tookMs: rounded(endOf(step) - startOf(step)),
    route: routeOf(step),
    facts: factsOf(step, cutShort.includes(step)),
    causes: inTime(trail.causesOf(step)).map(({ id }) => id),
  }));
  const calls = callStepsOf(key, context).map((call): TraceStep => {
    const { incarnation, number, component, route, fact, startMs, endMs } = call;
    const before = inTime(trail.steps).filter((step) => startOf(step) <= endMs);
    const cause =
      before.findLast((step) => step.type === 'delivery' && step.component === component) ??
      before.findLast((step) => has(step, 'http'));
    return {
      id: messageId(incarnation.id, number),
      type: 'call',
      component,
      instance: incarnation.instance,
      // A source may store an event before anything is sent, or never send it.
      atMs: rounded(Number.isFinite(source.startMs) ? endMs - source.startMs : 0),
      tookMs: rounded(endMs - startMs),
      route,
      facts: [fact],
      causes: cause ? [cause.id] : [],
    };
  });
  const unmet = context.ends.filter((_, entry) => 'loss' in outcome && !handled[entry]?.length);
  return {
    key,
    outcome,
    steps: [...steps, ...calls].sort((a, b) => a.atMs - b.atMs),
    neverHappened: missedHops(judgement, context),
    unmet: unmet.map((places) => places.map(({ component }) => component).join(' or ')),
  };
}
