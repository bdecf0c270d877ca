// What can be wrong with a pipeline. `suits` says where a bug can be put, `plant` makes any change to the plan that it
// takes, and `faults` gives those that bring it out. The programs in app/ act on the name in their `bug` field.
//
// `needs` names what the scenario must have for anyone to know of the bug: a store that shows a loss or a double, or `parts`.
import { consumes, isProxied, outage, publishes } from './faults.js';
import { statedParts } from './shape.js';
import { linksOf } from './topology.js';

const is =
  (...roles) =>
  ({ role }) =>
    roles.includes(role);
const isSource = is('job', 'api', 'outbox');

const inputOf = (plan, { inputs }) =>
  linksOf(plan)
    .flatMap((link) => link.targets.map((target) => ({ link, target })))
    .find(({ target }) => target.queue === inputs[0]);

const plainly = (target) => Object.assign(target, { retry: undefined, acksInBatches: false });
const withWorkInHand = (target) => Object.assign(plainly(target), { workMs: 80, acksEarly: true });
const alone = (target) => Object.assign(target, { instances: 1 });

const timedDeath = ({ component, timed, dice }) => [
  { [dice.pick(['kill', 'kill', 'stop'])]: { component }, ...timed },
];
const deathAfter = (step) => (aim) =>
  aim.dice.chance(0.4)
    ? timedDeath(aim)
    : [{ kill: { component: aim.component, after: step }, ...aim.aimed }];
const backlog = ({ component, timed }) => [{ pause: { component }, ...timed, for: '700ms' }];

function limitQueue(target, plan, limit) {
  Object.assign(plainly(target), { instances: 1, prefetch: 1, workMs: 0 });
  inputOf(plan, target).target.arguments = limit;
}

export const bugs = {
  acksFirst: { suits: consumes, plant: withWorkInHand, faults: deathAfter('ack') },
  autoAcks: { suits: consumes, plant: withWorkInHand, faults: deathAfter('deliver') },
  acksBetweenParts: {
    suits: is('split'),
    plant: (target) => Object.assign(plainly(target), { acksEarly: true, publishesAtOnce: false }),
    faults: deathAfter('ack'),
  },
  buffersWrites: { suits: is('sink'), plant: withWorkInHand, faults: timedDeath },
  joinsInMemory: { suits: is('join', 'gather'), plant: alone, faults: deathAfter('ack') },
  swallows: {
    suits: consumes,
    plant: plainly,
    needs: (target) => (target.role === 'sink' ? 'loss' : undefined),
  },
  swallowsPart: {
    suits: ({ inParts }) => inParts,
    plant: plainly,
    needs: (target) => (target.role === 'sink' ? 'loss' : undefined),
  },
  omitsPart: {
    suits: (target, plan) => target.role === 'split' && statedParts(plan) !== undefined,
    needs: () => 'parts',
  },
  rejects: { suits: consumes, plant: plainly },
  parks: { suits: (target) => consumes(target) && target.role !== 'join', plant: plainly },
  retryNeverReturns: {
    suits: (target) => consumes(target) && target.role !== 'join',
    plant: (target, _plan, dice) =>
      Object.assign(plainly(target), { retry: { by: dice.pick(['republish', 'deadLetter']), delayMs: 200 } }),
  },
  neverResubscribes: {
    suits: (target) => consumes(target) && isProxied(target),
    plant: alone,
    faults: ({ component, timed, dice }) => [
      { [dice.pick(['disconnect', 'closeChannel', 'cancelConsumer'])]: { component }, ...timed },
    ],
  },
  neverResends: {
    suits: (target) => publishes(target) && isProxied(target),
    faults: (aim) => [
      isSource(aim.target) && aim.dice.chance(0.5)
        ? outage(aim)
        : { nackPublish: { component: aim.component, count: aim.count }, ...aim.aimed },
    ],
  },
  noConfirms: {
    suits: (target) => isSource(target) && isProxied(target),
    faults: ({ component, timed }) => [
      {
        together: [
          { blackhole: { component, direction: 'toBroker' }, for: '400ms' },
          { disconnect: { component }, at: '300ms' },
        ],
        ...timed,
      },
    ],
  },
  dualWrite: {
    suits: is('api'),
    faults: (aim) => timedDeath({ ...aim, timed: { when: `components.${aim.component}.sent >= 1` } }),
  },
  answersFirst: { suits: is('api'), faults: timedDeath },
  marksSentFirst: { suits: is('outbox', 'job'), faults: timedDeath },
  missingBinding: {
    suits: (target, plan) =>
      consumes(target) &&
      target.kinds.includes('standard') &&
      ['direct', 'topic', 'headers'].includes(inputOf(plan, target).link.type),
    plant(target, plan) {
      inputOf(plan, target).target.kinds = target.kinds.filter((kind) => kind !== 'standard');
    },
  },
  expires: {
    suits: consumes,
    plant: (target, plan) => limitQueue(target, plan, { 'x-message-ttl': 300 }),
    faults: backlog,
  },
  overflows: {
    suits: consumes,
    plant: (target, plan) => limitQueue(target, plan, { 'x-max-length': 4 }),
    faults: backlog,
  },
  // The program is correct, and the fault is one that no program survives.
  dropped: {
    suits: (target) => consumes(target) || publishes(target),
    faults: ({ target, component, count, aimed, dice }) => [
      {
        drop: {
          [consumes(target) && (!publishes(target) || dice.chance(0.5)) ? 'to' : 'from']: component,
          count,
        },
        ...aimed,
      },
    ],
  },
  notIdempotent: {
    suits: is('sink'),
    needs: () => 'double',
    faults: ({ target, component, count, aimed, dice }) => [
      dice.pick([
        { duplicate: { to: component, count }, ...aimed },
        ...(isProxied(target) ? [{ loseAck: { component, count }, ...aimed }] : []),
      ]),
    ],
  },
  // The same store, where the second copy is one that the sender really published again.
  storesResends: {
    suits: (target, plan) => target.role === 'sink' && senderTo(target, plan) !== undefined,
    needs: () => 'double',
    faultsAt: senderTo,
    faults: ({ target, component, count, aimed, dice }) => [
      isProxied(target) && dice.chance(0.6)
        ? { loseConfirm: { component, count }, ...aimed }
        : { kill: { component, after: 'publish' }, ...aimed },
    ],
  },
};

function senderTo({ inputs }, plan) {
  return plan.components.find(({ output }) => output?.targets.some(({ queue }) => inputs.includes(queue)));
}
