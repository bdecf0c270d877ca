import { causes } from '../../../ledger/outcome.js';
import { has } from '../../../ledger/fold/steps.js';
import { counted } from '../../../base/text.js';
import { hopName } from './hop-name.js';
import { storyOf } from './story.js';
import { needsNoRemedy, signIf, type Symptom } from './symptom.js';

export const altered: Symptom = {
  seenAs: 'The checksum of a body differs between its publish and its delivery',
  remedy: 'Carry a checksum or a signature in the message, and reject what does not match it.',
  stagedBy: ['corrupt'],
  inLifecycle: ({ trail }) =>
    trail.publishes.flatMap((publish) =>
      trail.deliveriesOf(publish).flatMap((delivery) => {
        const at = hopName(publish.component, delivery.component);
        const isAltered = has(delivery, 'ruled') && delivery.digest !== publish.digest;
        return signIf(isAltered, at, `Bodies change on ${at}`, 'not delivered as sent');
      }),
    ),
};

export const invalidResult: Symptom = {
  seenAs: '`lifecycle.valid` is false for a message that an end got',
  remedy: 'Trace one of the keys back to the first component whose output is wrong.',
  stagedBy: ['corrupt'],
  remedyIfStaged: 'Check each message as it comes in, and reject what is not valid.',
  inLifecycle: ({ loss }) =>
    loss?.cause === causes.invalid
      ? [{ at: loss.to, lead: `Wrong results reach ${loss.to}`, fate: 'not valid' }]
      : [],
};

export const duplicates: Symptom = {
  seenAs: 'An end handled one event more than once, and the store does not show that to be harmless',
  remedy: 'Make the handler idempotent by the key of the event. lifecycle.effects can then show that it is.',
  inLifecycle: ({ outcome, handled }, { context }) =>
    outcome.class === 'succeeded' && outcome.duplicated
      ? handled.flatMap(([first, second], entry) =>
          first && second && !context.system.final?.ends[entry]?.store
            ? [
                {
                  at: first.component,
                  lead: `${first.component} gets events twice`,
                  fate: 'handled more than once',
                },
              ]
            : [],
        )
      : [],
};

export const doubledEffect: Symptom = {
  seenAs: '`lifecycle.effects` has a key more than once',
  remedy:
    'Store the key of the event under a unique constraint, in one transaction with its effect. Give a call to a service an idempotency key.',
  inLifecycle({ key, handled, doubled }, { context, injections }) {
    if (doubled !== 'yes') return [];
    const entry = context.system.final?.ends.findIndex(({ store }) => store?.hasRepeat(key)) ?? -1;
    const at = handled[entry]?.[0]?.component ?? context.ends[entry]?.[0]?.component ?? 'the store';
    const hasCalls = context.callsOf(key).some(({ component }) => component === at);
    const story = hasCalls ? (): string => storyOf(key, at, injections.judge.context) : undefined;
    return [{ at, lead: `${at} is not idempotent`, fate: 'stored more than once', story }];
  },
};

export const differentOutput: Symptom = {
  seenAs: 'With `lifecycle.compare`, a final message or a stored write is not what it is without faults',
  remedy:
    'Look upstream for a sum that counts a repeated message, a join that takes a stale half, or state that a restart loses. If the field may differ, list it in lifecycle.compare.ignore.',
  inLifecycle: ({ key }, { differences }) =>
    (differences.get(key) ?? []).map(([, at, field]) => ({
      at,
      lead: `${field} differs at ${at}`,
      fate: 'given another value than without faults',
    })),
};

export const outOfOrder: Symptom = {
  seenAs: "One sender's messages reached one consumer in another order, or `lifecycle.order` was not kept",
  remedy:
    'If order matters, send a group down one channel to one consumer that takes one at a time, or number the events and ignore older ones.',
  stagedBy: ['reorder', 'delay'],
  inRun: ({ arrivals, order }) => [
    ...[...arrivals.overtaken].map(([at, tally]) => ({
      at,
      ...tally,
      evidence: `On ${at}, ${counted(tally.count, 'message')} arrived after one that was sent later.`,
    })),
    ...(order?.outOfOrder
      ? [
          {
            at: 'lifecycle.order',
            count: order.outOfOrder,
            examples: order.examples,
            evidence: `${counted(order.outOfOrder, 'event')} took effect after a later one of the same group.`,
          },
        ]
      : []),
  ],
};

export const foreignMessages: Symptom = {
  seenAs: 'Messages came from no observed sender, and belong to no lifecycle',
  remedy: 'Find out who else publishes there. Give that program an adapter, or take away its permission.',
  stagedBy: ['traffic'],
  remedyIfStaged: needsNoRemedy,
  inRun: ({ arrivals, context }) =>
    // With no key and no named source, every message from outside starts a lifecycle, so none of them is foreign.
    (context.rules.key === null && context.rules.sources === null ? [] : [...arrivals.foreignMessages]).map(
      ([at, count]) => ({
        at,
        count,
        evidence: `${at} got ${counted(count, 'message')} from an unknown sender, in no lifecycle.`,
      }),
    ),
};
