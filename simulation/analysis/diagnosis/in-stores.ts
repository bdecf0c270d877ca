// The symptoms that lie between the broker and a dependency. They show only where the proxy reads a component's calls.
import { isAt, wasMoved } from '../../../ledger/context/handling.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { CallRecord } from '../../../ledger/fold/calls.js';
import { type Delivery, endOf, has, isConsumed, startOf } from '../../../ledger/fold/steps.js';
import { Trail } from '../../../ledger/fold/trail.js';
import { isLost } from '../../../ledger/outcome.js';
import { storyOf } from './story.js';
import type { DiagnosedLifecycle, Facts, Sign, Symptom } from './symptom.js';

/** A probe and the proxy each have their own clock, and those may differ by this much. */
const clockSlackMs = 2;

const isWrite = ({ kind }: CallRecord): boolean => kind !== 'read';
const hasSucceeded = ({ outcome }: CallRecord): boolean =>
  ['committed', 'unchanged', 'partly'].includes(outcome);
const writesOf = (key: string, component: string, context: JudgingContext): CallRecord[] =>
  context.callsOf(key).filter((call) => call.component === component && isWrite(call));

function endedAfterAck(call: CallRecord, delivery: Delivery): boolean {
  if (call.incarnation === delivery.incarnation) return call.number > delivery.lastNumber;
  return (
    call.incarnation.corrected(call.endMs) >
    (has(delivery, 'autoAck') ? startOf(delivery) : endOf(delivery)) + clockSlackMs
  );
}

const acksOf = (trail: Trail): Delivery[] =>
  trail.deliveries.filter((step) => isConsumed(step) && !has(step, 'withheld'));

/** The components that acked the event when none of their writes for it had succeeded, and went on to write it. */
function ackersBeforeCommit(key: string, trail: Trail, context: JudgingContext): string[] {
  const ends = context.ends.flat();
  const isEnd = (name: string): boolean => ends.some(({ component }) => component === name);
  // An end's ack of an earlier task, or of a message that it has put aside for a retry, does not stand for its work.
  const isOfWork = (step: Delivery): boolean =>
    !isEnd(step.component) || (isAt(step, ends) && !wasMoved(step, ends, trail, context));
  const first = new Map(
    acksOf(trail)
      .filter(isOfWork)
      .sort((a, b) => endOf(b) - endOf(a))
      .map((step) => [step.component, step]),
  );
  return [...first].flatMap(([component, delivery]) => {
    const writes = writesOf(key, component, context).filter((call) => call.outcome !== 'failed');
    const isEarly = writes.length > 0 && writes.every((call) => endedAfterAck(call, delivery));
    // What a component notes down after it has passed the event on is not the work that its ack stands for.
    return isEarly && (isEnd(component) || trail.publishesOf(delivery).length === 0) ? [component] : [];
  });
}

/** The components that acked before their commit for any event of the run. */
export function allAckersBeforeCommit(context: JudgingContext): Set<string> {
  const { ledger } = context;
  const ackers = new Set<string>();
  for (const key of ledger.keys()) {
    if (ledger.calls.of(key).length === 0) continue;
    for (const name of ackersBeforeCommit(key, new Trail(ledger.stepsOf(key)), context)) ackers.add(name);
  }
  return ackers;
}

/** Each sign gets the steps of its own event, from the judge that knows what the faults did. */
const signAt = (
  at: string,
  lead: string,
  fate: string,
  { key }: DiagnosedLifecycle,
  { injections }: Facts,
): Sign => ({
  at,
  lead,
  fate,
  story: () => storyOf(key, at, injections.judge.context),
});

/** The component in which the event was lost, if that had acked it. */
function lostAfterAckIn({ trail, outcome, loss }: DiagnosedLifecycle): string | undefined {
  const name = isLost(outcome) && loss?.from === loss?.to ? loss?.to : undefined;
  return acksOf(trail).some(({ component }) => component === name) ? name : undefined;
}

export const ackBeforeCommit: Symptom = {
  seenAs:
    'A component acked an event before its write for that event was committed, whether or not an event was lost',
  remedy:
    'Wait for the commit, and only then ack. `kill` with `after: ack` shows what a crash in between loses.',
  replaces: ['early ack', 'swallowed events', 'held events'],
  inLifecycle(lifecycle, facts) {
    const { key, trail } = lifecycle;
    const { context } = facts;
    const signs = (names: readonly string[], fate: string): Sign[] =>
      names.map((name) => signAt(name, `${name} acks before it commits`, fate, lifecycle, facts));
    const lostIn = lostAfterAckIn(lifecycle);
    if (lostIn === undefined)
      return signs(ackersBeforeCommit(key, trail, context), 'acked first, and would be lost in a crash');
    // The write of a lost event may never have left the process, so its component's other events show the order.
    const diedFirst = acksOf(trail).some(
      ({ component, incarnation }) => component === lostIn && incarnation.died,
    );
    const isHabit = facts.ackersBeforeCommit.has(lostIn);
    return isHabit && (diedFirst || writesOf(key, lostIn, context).length > 0)
      ? signs([lostIn], 'acked and never committed')
      : [];
  },
};

export const swallowedError: Symptom = {
  seenAs: 'A call to a dependency failed, the component then acked, and the event was lost',
  remedy: 'When a call fails, try it again or nack the message. Never ack in a catch or a finally block.',
  replaces: ['ack before commit', 'early ack', 'swallowed events', 'held events'],
  inLifecycle(lifecycle, facts) {
    const { key, trail } = lifecycle;
    const at = lostAfterAckIn(lifecycle);
    if (at === undefined) return [];
    const { context } = facts.injections.judge;
    const failures = [
      ...context
        .callsOf(key)
        .filter((call) => !hasSucceeded(call))
        .map((call) => ({ ...call, timeMs: call.endMs })),
      ...context.ledger.calls.hitsOn(key).filter(({ point }) => point.startsWith('before')),
    ].filter(({ component }) => component === at);
    const wasAckedAfter = acksOf(trail).some(
      (step) =>
        step.component === at &&
        failures.some(({ incarnation, timeMs }) => incarnation.corrected(timeMs) <= endOf(step)),
    );
    return wasAckedAfter
      ? [signAt(at, `${at} acks although its call has failed`, 'acked and never stored', lifecycle, facts)]
      : [];
  },
};

export const dualWrite: Symptom = {
  seenAs: 'A component committed an event, and the message that it owed for it never reached the broker',
  remedy:
    'Write the message to an outbox table in the same transaction, and publish it from there until the broker confirms it.',
  replaces: ['swallowed events', 'held events'],
  inLifecycle(lifecycle, facts) {
    const { key, trail, outcome } = lifecycle;
    const { context } = facts;
    if (!isLost(outcome)) return [];
    const isEnd = (name: string): boolean => context.ends.flat().some(({ component }) => component === name);
    const hasSent = (name: string): boolean =>
      trail.publishes.some(
        (step) =>
          step.component === name &&
          (trail.deliveriesOf(step).length > 0 || (step.confirmed && !step.refused)),
      );
    const writers = context.callsOf(key).filter((call) => isWrite(call) && call.outcome === 'committed');
    return [...new Set(writers.map(({ component }) => component))]
      .filter(
        (name) =>
          context.ledger.flow.senders.has(name) && !isEnd(name) && !hasSent(name) && !lifecycle.takenBy,
      )
      .map((name) =>
        signAt(
          name,
          `${name} commits and then publishes, as two steps`,
          'committed and never sent',
          lifecycle,
          facts,
        ),
      );
  },
};
