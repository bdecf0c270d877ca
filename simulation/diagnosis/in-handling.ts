import { isAt } from '../../ledger/handling.js';
import { causes, doubts } from '../../ledger/outcome.js';
import { type Delivery, isConsumed, startOf, type Step } from '../../ledger/steps.js';
import { addTo } from '../../schemas/sets.js';
import { type Case, type Facts, signIf, type Symptom, wasForgotten } from './symptom.js';

/** Fewer laps may be retries, or a task that takes a few rounds. */
const leastLaps = 10;
const leastOffers = 3;

const isOneOf = (cause: string | undefined, ...some: string[]): boolean => some.includes(cause ?? '');

/** Each join that got some of its inputs and sent nothing, with the senders that it lacks. */
function waitingJoins({ trail, loss }: Case, { survey }: Facts): [join: string, missing: string[]][] {
  const { flow, topology } = survey.ledger;
  const arrived = new Map<string, Set<string>>();
  for (const { component, from } of loss ? trail.deliveries : []) addTo(arrived, component, from);
  return [...arrived].flatMap(([join, senders]): [string, string[]][] => {
    if (trail.publishes.some(({ component }) => component === join)) return [];
    const usual = [...flow.next].flatMap(([from, to]) =>
      flow.joins.has(join) && to.has(join) ? [from] : [],
    );
    const underWay = trail.publishes.filter((publish) =>
      survey.queuesOf(publish).some((queue) => topology.consumersOf(queue).includes(join)),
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
  inLifecycle(lifecycle, { survey }) {
    const { trail, loss, outcome } = lifecycle;
    if (wasForgotten(lifecycle)) return [];
    const isUnproven = outcome.class === 'unknown' && loss?.cause === doubts.unproven;
    if (!loss || !(isUnproven || isOneOf(loss.cause, causes.crash, causes.connectionLost))) return [];
    const { to: name, from } = loss;
    const { flow } = survey.ledger;
    const acked = trail.deliveries.filter((step) => step.component === name && isConsumed(step));
    const sign = (habit: string, fate: string): ReturnType<typeof signIf> =>
      signIf(true, name, `${name} ${habit}`, fate);
    if (from !== name) return sign('takes messages with auto-ack', 'lost on the way in');
    // A delivery shows as well as a confirm that the broker had it.
    const unstored = trail.publishes.filter(
      (step) => !step.confirmed && trail.deliveriesOf(step).length === 0,
    );
    if (unstored.some((step) => step.component === name))
      return sign('does not wait for confirms', 'published and never stored');
    if (acked.length === 0) return [];
    // An end may send too, as the client of an RPC does, but nothing need follow its ack.
    const isAtEnd = acked.some((step) => isAt(step, survey.rules.endsAt.flat()));
    if (flow.senders.has(name) && !isAtEnd) return sign('acks before it publishes', 'acked and never sent');
    return sign(
      'acks before its work is done',
      isUnproven ? 'acked and not seen to finish' : 'acked and never finished',
    );
  },
};

export const swallowed: Symptom = {
  seenAs: 'A component that stayed up acked an event, and neither sent nor stored anything',
  remedy: 'Look for a catch that acks. If it filters on purpose, list it under lifecycle.mayEndAt.',
  inLifecycle(lifecycle, facts) {
    const { loss } = lifecycle;
    if (!loss || !isOneOf(loss.cause, causes.silent, causes.accepted, causes.threw, causes.notStored))
      return [];
    const isWaiting = waitingJoins(lifecycle, facts).some(([join]) => join === loss.to);
    const fate = loss.cause === causes.threw ? 'given up after a handler error' : loss.cause;
    return signIf(!isWaiting, loss.to, `Events end silently in ${loss.to}`, fate);
  },
};

export const rejected: Symptom = {
  seenAs: 'An event was rejected for good, or put in an error queue',
  remedy: "Read the component's log for why. A dead-letter queue keeps such events for a second try.",
  inLifecycle: ({ loss }) =>
    loss && isOneOf(loss.cause, causes.rejected, causes.parked)
      ? [{ at: loss.to, lead: `${loss.to} turns events away`, fate: loss.cause }]
      : [],
};

export const poison: Symptom = {
  seenAs:
    'One message was delivered three times or more and never acked (ten, if its event succeeded), or was dropped at the delivery limit',
  remedy: 'Reject without requeue what can never succeed, and give the queue a dead-letter exchange.',
  inLifecycle({ trail, loss }) {
    const offers = new Map<string, Set<Delivery>>();
    for (const step of loss || trail.deliveries.length >= leastLaps ? trail.deliveries : [])
      addTo(offers, `${step.message} ${step.queue}`, step);
    return [...offers.values()].flatMap(([...steps]) => {
      const { component = '', queue = '' } = steps[0] ?? {};
      const isDropped = loss?.cause === causes.givenUp && loss.to === component;
      // A repeat of an event that has succeeded can go round just as well.
      const isStuck = loss
        ? isDropped || steps.length >= leastOffers
        : steps.filter(({ settled }) => settled === 'requeued').length >= leastLaps;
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
    if (trail.deliveries.length < leastLaps || (outcome.class === 'succeeded' && !outcome.duplicated))
      return [];
    const visits = new Map<string, Set<Step>>();
    let step: Step | undefined = trail.deliveries.reduce((a, b) => (startOf(b) > startOf(a) ? b : a));
    for (let left = trail.steps.length; step && left > 0; left--, [step] = trail.causesOf(step))
      if (step.type === 'delivery') addTo(visits, `${step.component} ${step.queue}`, step);
    const ring = [...visits.values()].flatMap(([first, ...more]) =>
      first && more.length >= leastLaps - 1 ? [first.component] : [],
    );
    const at = [...new Set(ring)].sort().join(', ');
    return signIf(ring.length > 0, at, `Events go round and round through ${at}`, 'caught in the cycle');
  },
};
