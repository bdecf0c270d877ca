import { counted, quoted } from '../../../base/text.js';
import { causes } from '../../../ledger/outcome.js';
import type { AbsentConsumer } from '../measures/absent-consumers.js';
import { hopName } from './hop-name.js';
import { type Sighting, type Sign, signIf, type Symptom } from './symptom.js';

export const classicQueueLost: Symptom = {
  seenAs: 'A message was lost while the one node that has its classic queue was down or out of reach',
  remedy: 'Declare the queue with x-queue-type: quorum, and publish with confirms.',
  replaces: ['early ack', 'missing queue', 'unroutable messages', 'vanished messages', 'refused publishes'],
  inLifecycle: ({ loss }) =>
    loss?.cause === causes.classicQueue
      ? [
          {
            at: hopName(loss.from, loss.to),
            lead: `${loss.to} reads a classic queue`,
            fate: 'lost when its node failed',
            detail: loss.detail,
          },
        ]
      : [],
};

export const unconfirmedPublish: Symptom = {
  seenAs: 'A publish was under way when a node failed. It was never confirmed, and never arrived',
  remedy:
    'Publish with confirms. Ack the input or answer the caller only after the confirm, and send again what got none.',
  replaces: ['early ack', 'vanished messages'],
  inLifecycle: ({ loss }) =>
    signIf(
      loss?.cause === causes.neverConfirmed,
      loss?.from ?? '',
      `${loss?.from} goes on without a confirm`,
      'lost when a node failed',
      { detail: loss?.detail },
    ),
};

function describe({
  queue,
  components,
  before,
  after,
}: AbsentConsumer): Pick<Sign, 'at' | 'lead' | 'detail'> {
  const at = components.join(', ') || queue;
  return {
    at,
    lead: `${at} did not subscribe again after a node failed`,
    detail: `The queue ${quoted(queue)} had ${counted(before, 'consumer')}, and has ${after || 'none'} at the end.`,
  };
}

export const consumerNotBack: Symptom = {
  seenAs: 'After the failure of a node, a queue has fewer consumers than it had before',
  remedy:
    'Consume again on every new connection, and also when the broker cancels the consumer. Or exit, and have the process restarted.',
  replaces: ['no consumer', 'not consuming'],
  inLifecycle: ({ loss }, { absentConsumers }) =>
    absentConsumers
      .filter(({ components }) => loss?.cause === causes.noConsumer && components.includes(loss.to))
      .slice(0, 1)
      .map((absent) => ({ ...describe(absent), fate: 'left waiting for it' })),
  inRun: ({ absentConsumers }) =>
    absentConsumers
      .filter(({ after, hasBacklog }) => after > 0 || !hasBacklog)
      .map((absent): Sighting => {
        const { at, lead, detail } = describe(absent);
        return { at, count: absent.before - absent.after, evidence: `${lead}.`, detail };
      }),
};
