import { quoted } from '../../base/text.js';
import type { JudgingContext } from '../context/judging-context.js';
import { failureInWords, isAlarm, type NodeFailure } from '../context/node-failure.js';
import { type Delivery, has, mayHaveSentUnseen, type Publish, startOf } from '../fold/steps.js';
import { causes } from '../outcome.js';
import { broken, type StopFinding } from './finding.js';

/** A publish may still be on its way to the queue, or to its disk, this long after it was sent. */
const inTransitMs = 3000;
/** A client may take this long after a node's return to find that its connection is dead, or to declare its queue again. */
const aftermathMs = 3000;

const failuresOf = ({ system }: JudgingContext): NodeFailure[] =>
  system.nodeFailures?.filter((each) => !isAlarm(each)) ?? [];

const wasBefore = (step: Publish | Delivery, { toMs }: NodeFailure): boolean =>
  startOf(step) <= (toMs ?? Infinity) + aftermathMs;

const wasDuring = (step: Publish | Delivery, failure: NodeFailure): boolean =>
  startOf(step) >= failure.fromMs - inTransitMs && wasBefore(step, failure);

const withoutConfirm = (publish: Publish): string =>
  has(publish, 'confirming')
    ? 'Its confirm never came, and it was not sent again'
    : 'It was sent without confirms';

/** Why a message did not outlast this failure of its classic queue's node. Undefined if it should have. */
function whyNotKept(
  step: Publish | Delivery,
  queue: string,
  failure: NodeFailure,
  context: JudgingContext,
): string | undefined {
  const { isTransient, isTemporary } = context.ledger.topology.settingsOf(queue);
  if (isTransient || isTemporary) {
    const isGone = context.system.queues?.get(queue)?.exists === false;
    const sort = isTransient ? 'transient' : 'exclusive or auto-delete';
    return isGone || wasBefore(step, failure) ? `The queue is ${sort}, so it went with its node` : undefined;
  }
  if (step.type === 'publish' && wasDuring(step, failure)) {
    if (step.refused) return 'The broker refused the publish, and it was not sent again';
    if (!step.confirmed) return withoutConfirm(step);
  }
  const hasRestarted = failure.how === 'killed' || failure.how === 'stopped';
  if (hasRestarted && has(step, 'transient') && wasBefore(step, failure))
    return 'It was a transient message, which a node does not keep over a restart';
  return wasDuring(step, failure) ? 'It was sent while the queue was out of reach' : undefined;
}

/** Finds that a message was lost with the node of its classic queue. `step` is the last that was seen of it. */
export function lostWithClassicQueue(
  step: Publish | Delivery,
  queue: string,
  context: JudgingContext,
): StopFinding | undefined {
  for (const failure of failuresOf(context).filter(({ classicQueues }) => classicQueues.includes(queue))) {
    const why = whyNotKept(step, queue, failure, context);
    const where = `The classic queue ${quoted(queue)} is on one node only, and ${failureInWords(failure)}`;
    if (why !== undefined) return broken(causes.classicQueue, `${where}. ${why}.`);
  }
  return undefined;
}

/** Finds that a publish was under way when a node failed, and that the broker never said that it had it. */
export function lostUnconfirmed(publish: Publish, context: JudgingContext): StopFinding | undefined {
  const failure = publish.confirmed
    ? undefined
    : failuresOf(context).findLast((each) => wasDuring(publish, each));
  const detail = failure && `${withoutConfirm(publish)}, while ${failureInWords(failure)}.`;
  return detail === undefined ? undefined : { ...broken(causes.neverConfirmed, detail), inSender: true };
}

/** Finds that a sender acked a delivery as a node's failure broke its connection, so that its publish never got out. */
export function lostBeforeProxy(delivery: Delivery, context: JudgingContext): StopFinding | undefined {
  if (!mayHaveSentUnseen(delivery) || !context.ledger.flow.senders.has(delivery.component)) return undefined;
  const failure = failuresOf(context).findLast((each) => wasDuring(delivery, each));
  const words = 'It was acked as a connection broke, and no publish for it reached the broker';
  return failure && broken(causes.neverConfirmed, `${words}, while ${failureInWords(failure)}.`);
}
