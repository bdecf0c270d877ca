import { faultKind, Flag } from '../../schemas/observation.js';
import type { Incarnation } from './incarnation.js';
import { causes } from '../outcome.js';

interface Common {
  id: string;
  incarnation: Incarnation;
  /** The number of its `sent` or `received` observation within the incarnation. */
  number: number;
  /** The number of the latest observation about it, such as its ack or its confirm. */
  lastNumber: number;
  component: string;
  exchange: string;
  routingKey: string;
  flags: number;
  /** The checksum of the message's body. */
  digest: number;
  group: string;
  startMs: number;
  endMs: number;
  /** The id of the fault that kept the message from the broker or from the handler, or empty. */
  fault: string;
}

export interface Publish extends Common {
  type: 'publish';
  /** What the broker needs, beside the routing key, to route or expire the message. See rabbitmq/model/envelope.ts. */
  envelope: string;
  /** The numbers of the deliveries that caused this publish. */
  parents: readonly number[];
  confirmed: boolean;
  refused: boolean;
  returned: boolean;
}

export interface Delivery extends Common {
  type: 'delivery';
  queue: string;
  /** `from` is the sending component, and `message` the id of its publish. Both are empty if it had no adapter. */
  from: string;
  message: string;
  /**
   * `matches` has a bit for each `where` of the rules that held, and `undecided` for each that could not be evaluated.
   */
  matches: number;
  undecided: number;
  settled: 'acked' | 'requeued' | 'rejected' | 'abandoned' | undefined;
  handler: 'finished' | 'threw' | undefined;
}

/** All that was observed of one publish or one delivery. */
export type TrailStep = Publish | Delivery;

export const has = (step: TrailStep, flag: keyof typeof Flag): boolean => (step.flags & Flag[flag]) !== 0;

/** When the step began, corrected to our own clock. */
export const startOf = (step: TrailStep): number => step.incarnation.corrected(step.startMs);
export const endOf = (step: TrailStep): number => step.incarnation.corrected(step.endMs);

/** Whether a fault removed the message for good. A delivery that a kill or a cut withheld goes back to its queue. */
export const wasDropped = (delivery: Delivery): boolean =>
  has(delivery, 'withheld') && ![causes.kill, 'disconnect'].includes(faultKind(delivery.fault));

/** Whether the message was acked or auto-acked, so that the broker will not deliver it again. */
export const isConsumed = (delivery: Delivery): boolean =>
  delivery.settled === 'acked' || has(delivery, 'autoAck');

/** Whether the program may have published for this delivery into a connection that had broken, unseen by the proxy. */
export const mayHaveSentUnseen = (delivery: Delivery): boolean =>
  has(delivery, 'wire') && (has(delivery, 'afterBreak') || delivery.incarnation.brokeSoonAfter(delivery));

/** The number of the first break that this step may have met. That is an earlier one, if its program had not heard of it. */
export const breakMetBy = (step: TrailStep): number | undefined =>
  has(step, 'afterBreak')
    ? step.incarnation.breakBefore(step.number)
    : step.incarnation.breakAfter(step.number);
