import { isAt, provesOnlyReceipt } from '../../../ledger/context/handling.js';
import { causes, doubts } from '../../../ledger/outcome.js';
import {
  type Delivery,
  has,
  isConsumed,
  startOf,
  type TrailStep,
  type Publish,
} from '../../../ledger/fold/steps.js';
import type { Store } from '../../../ledger/context/store.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { addTo } from '../../../base/sets.js';
import {
  type DiagnosedLifecycle,
  type Facts,
  signIf,
  type Symptom,
  wasForgotten,
  wasOnAutoAck,
} from './symptom.js';

/** An event that returns to a queue fewer times than this may only be retried, or be a task that takes a few rounds. */
const minLaps = 10;
/** A message must have been given back this often before it counts as a poison message. */
const minDeliveries = 3;

const isOneOf = (cause: string | undefined, ...some: string[]): boolean => some.includes(cause ?? '');

const isEnd = (name: string, context: JudgingContext): boolean =>
  context.rules.endsAt.flat().some(({ component }) => component === name);

const storeOf = (end: string, { ends, system }: JudgingContext): Store | undefined =>
  system.final?.ends[ends.findIndex((places) => places.some(({ component }) => component === end))]?.store;

/**
 * Gives each join that got some of its inputs for the event and sent nothing, with the senders whose input it lacks.
 */
function waitingJoins(
  { trail, loss }: DiagnosedLifecycle,
  { context }: Facts,
): [join: string, missing: string[]][] {
  const { flow, topology } = context.ledger;
  const arrived = new Map<string, Set<string>>();
  for (const { component, from } of loss ? trail.deliveries : []) addTo(arrived, component, from);
  return [...arrived].flatMap(([join, senders]): [string, string[]][] => {
    // An end need not send anything, so its silence is no sign that it waits.
    if (isEnd(join, context) || trail.publishes.some(({ component }) => component === join)) return [];
    const usual = [...flow.next].flatMap(([from, to]) =>
      flow.joins.has(join) && to.has(join) ? [from] : [],
    );
    const underWay = trail.publishes.filter((publish) =>
      context.queuesOf(publish).some((queue) => topology.consumersOf(queue).includes(join)),
    );
    const inputs = new Set([...usual, ...underWay.map(({ component }) => component)]);
    const missing = [...inputs].filter((from) => from !== join && !senders.has(from)).sort();
    return missing.length > 0 ? [[join, missing]] : [];
  });
}

export const stuckJoin: Symptom = {
  seenAs: 'A component got some of its inputs for an event that did not finish, and sent nothing',
  remedy: 'Mend the branch that is missing. Give the join a timeout that asks again or parks the event.',
  inLifecycle: (lifecycle, facts) =>
    waitingJoins(lifecycle, facts).map(([join, missing]) => ({
      at: join,
      lead: `${join} waits for ${missing.join(' and ')}`,
      fate: 'left half joined',
    })),
};

export const earlyAck: Symptom = {
  seenAs: 'Events that a component had acked were lost when it, or its connection, went down',
  remedy:
    'Ack only when the work is stored and the output is confirmed. A join must store the half that it acks.',
  inLifecycle(lifecycle, { context }) {
    const { trail, loss, outcome } = lifecycle;
    if (wasForgotten(lifecycle)) return [];
    const isUnproven = outcome.class === 'unknown' && loss?.cause === doubts.unproven;
    if (
      !loss ||
      !(isUnproven || isOneOf(loss.cause, causes.crash, causes.connectionLost, causes.closedByBroker))
    )
      return [];
    const { to: name, from } = loss;
    const { flow } = context.ledger;
    // An unproven ack counts as early only with evidence. The proxy cannot see a handler end, so its doubt about an ack
    // does not show that the ack came before the work.
    const isEarly = (step: Delivery): boolean =>
      !isUnproven || provesOnlyReceipt(step, context) || (!has(step, 'wire') && !step.handler);
    const acked = trail.deliveries.filter(
      (step) => step.component === name && isConsumed(step) && isEarly(step),
    );
    const sign = (behaviour: string, fate: string): ReturnType<typeof signIf> =>
      signIf(true, name, `${name} ${behaviour}`, fate);
    if (from !== name && loss.cause === causes.closedByBroker) return [];
    if (from !== name)
      return wasOnAutoAck(lifecycle, context)
        ? sign('takes messages with auto-ack', 'lost on the way in')
        : [];
    // These publishes may never have reached the broker. Either a confirm or a delivery would show that one did.
    const unstored = trail.publishes.filter(
      (step) => !step.confirmed && trail.deliveriesOf(step).length === 0,
    );
    // A source that asks for confirms and is killed may well have been waiting for one.
    const didNotWait = (step: Publish): boolean =>
      step.component === name && (acked.length > 0 || !has(step, 'confirming'));
    // Where the broker closed the AMQP channel over a publish, waiting for its confirm would not have got it through.
    if (!isUnproven && unstored.some(didNotWait))
      return loss.cause === causes.closedByBroker
        ? []
        : sign('does not wait for confirms', 'published and never stored');
    if (acked.length === 0) return [];
    // An end may publish too, as the client of an RPC does. But it need not publish after its ack, so that is not its
    // mistake.
    const isAtEnd = acked.some((step) => isAt(step, context.rules.endsAt.flat()));
    if (flow.senders.has(name) && !isAtEnd) return sign('acks before it publishes', 'acked and never sent');
    return sign(
      'acks before its work is done',
      isUnproven ? 'acked and not seen to finish' : 'acked and never finished',
    );
  },
};

/** Whether a live component that acked an event may yet pass it on or store it, as one that batches does. */
export function mayStillHold(lifecycle: DiagnosedLifecycle, facts: Facts): boolean {
  const { loss, trail } = lifecycle;
  const { context } = facts;
  if (!loss || !isOneOf(loss.cause, causes.silent, causes.notStored)) return false;
  const { flow } = context.ledger;
  const { to: name } = loss;
  const taken = trail.deliveries.filter(({ component }) => component === name);
  if (!taken.some(({ incarnation }) => context.isAlive(incarnation))) return false;
  if (waitingJoins(lifecycle, facts).some(([join]) => join === name)) return false;
  // A component that has passed on no event at all does not look like one that drops some. It may be filling its first
  // batch.
  const hasPassedAny =
    loss.cause === causes.silent ? flow.senders.has(name) : storeOf(name, context)?.isEmpty === false;
  const sharesAQueue = taken.some(({ queue }) => context.ledger.topology.consumersOf(queue).length > 1);
  return (
    flow.batchers.has(name) || context.rules.earlyAckers.includes(name) || (!hasPassedAny && !sharesAQueue)
  );
}

const remediesOfSilence = new Map<string, string>([
  [causes.threw, 'Reject a message whose handler fails, and give the queue a dead-letter exchange.'],
  [
    causes.notStored,
    'Look for a catch that acks. If it writes in batches, it may only need a longer lifecycle.within.',
  ],
  [
    causes.accepted,
    'Store the event in an outbox, in one transaction with what was accepted, and send it from there until it is confirmed. A slow outbox may only need a longer lifecycle.within.',
  ],
]);

export const swallowed: Symptom = {
  seenAs: 'A component that stayed up acked an event, and neither sent nor stored anything',
  remedy: 'Look for a catch that acks. If it filters on purpose, list it under lifecycle.mayEndAt.',
  inLifecycle(lifecycle, facts) {
    const { loss } = lifecycle;
    if (!loss || !isOneOf(loss.cause, causes.silent, ...remediesOfSilence.keys())) return [];
    const isWaiting = waitingJoins(lifecycle, facts).some(([join]) => join === loss.to);
    const fate = loss.cause === causes.threw ? 'given up after a handler error' : loss.cause;
    const remedy = remediesOfSilence.get(loss.cause);
    const isSwallowed = !isWaiting && !mayStillHold(lifecycle, facts);
    return signIf(isSwallowed, loss.to, `Events end silently in ${loss.to}`, fate, remedy ? { remedy } : {});
  },
};

export const rejected: Symptom = {
  seenAs: 'An event was rejected for good, or put in an error queue',
  remedy: "Read the component's log for why. A dead-letter queue keeps such events for a second try.",
  inLifecycle({ loss, trail }, { context }) {
    if (!loss) return [];
    const { from, to: at, detail } = loss;
    // When this doubt lies inside a component, that component was seen to reject the message. Only what a policy did
    // with it afterwards is unknown.
    const cause = loss.cause === doubts.unseenPolicy && from === at ? causes.rejected : loss.cause;
    if (!isOneOf(cause, causes.rejected, causes.parked)) return [];
    const isItsDoing =
      trail.deliveries.some(({ component, settled }) => component === at && settled === 'rejected') ||
      trail.publishes.some(
        (publish) =>
          publish.component === at && context.queuesOf(publish).some((queue) => context.isErrorQueue(queue)),
      );
    if (isItsDoing) return [{ at, lead: `${at} turns events away`, fate: cause, detail }];
    const remedy = 'The x-death header of such a message says why the broker moved it.';
    return [
      {
        at,
        lead: `The broker moves events for ${at} to an error queue`,
        fate: cause,
        detail,
        remedy,
        causes: [],
      },
    ];
  },
};

/**
 * Whether the message itself may be why this delivery went back to its queue. That is so if the consumer requeued it or
 * crashed, but not if a fault or the broker cut the consumer off.
 */
function mayBeToBlame({ settled, incarnation: { id }, number }: Delivery, { injections }: Facts): boolean {
  if (settled === 'requeued') return true;
  const incarnation = injections.judge.context.ledger.incarnation(id);
  const sever = incarnation.severs.get(incarnation.breakAfter(number) ?? -1);
  const wasCutOff = sever !== undefined && (sever.fault !== '' || sever.reason !== undefined);
  return !wasCutOff && incarnation.ending !== 'killed' && incarnation.ending !== 'stopped';
}

export const poison: Symptom = {
  seenAs: 'A message kept being requeued or crashing its consumer, or was dropped at the delivery limit',
  remedy: 'Reject without requeue what can never succeed, and give the queue a dead-letter exchange.',
  inLifecycle({ trail, loss }, facts) {
    const offers = new Map<string, Set<Delivery>>();
    for (const step of loss || trail.deliveries.length >= minLaps ? trail.deliveries : [])
      addTo(offers, `${step.message} ${step.queue}`, step);
    return [...offers.values()].flatMap(([...steps]) => {
      const { component = '', queue = '' } = steps[0] ?? {};
      const isDropped = loss?.cause === causes.givenUp && loss.to === component;
      const blamed = steps.filter((step) => mayBeToBlame(step, facts));
      // An event that has succeeded can still have a duplicate that is requeued for ever.
      const isStuck = loss
        ? blamed.length >= (isDropped ? 1 : minDeliveries)
        : steps.filter(({ settled }) => settled === 'requeued').length >= minLaps;
      return signIf(
        isStuck && !steps.some(isConsumed),
        component,
        `${component} gives the same message back to queue ${queue} again and again`,
        isDropped ? 'dropped at the delivery limit' : 'never acked',
      );
    });
  },
};

export const cycle: Symptom = {
  seenAs: 'An event came back to one queue ten times or more, and did not finish exactly once',
  remedy: 'Check the bindings for a route back. Count the hops in a header, and park what has too many.',
  inLifecycle({ trail, outcome }) {
    if (trail.deliveries.length < minLaps || (outcome.class === 'succeeded' && !outcome.duplicated))
      return [];
    const visits = new Map<string, Set<TrailStep>>();
    let step: TrailStep | undefined = trail.deliveries.reduce((a, b) => (startOf(b) > startOf(a) ? b : a));
    for (let left = trail.steps.length; step && left > 0; left--, [step] = trail.causesOf(step))
      if (step.type === 'delivery') addTo(visits, `${step.component} ${step.queue}`, step);
    const ring = [...visits.values()].flatMap(([first, ...more]) =>
      first && more.length >= minLaps - 1 ? [first.component] : [],
    );
    const at = [...new Set(ring)].sort().join(', ');
    return signIf(ring.length > 0, at, `Events go round and round through ${at}`, 'caught in the cycle');
  },
};
