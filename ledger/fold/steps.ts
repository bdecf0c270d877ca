import { faultKind, Flag } from '../../schemas/observation.js';
import type { Incarnation } from './incarnation.js';
import { causes } from '../outcome.js';

interface Common {
  id: string;
  incarnation: Incarnation;
  number: number;
  /** The number of the latest observation of it. */
  lastNumber: number;
  component: string;
  exchange: string;
  routingKey: string;
  flags: number;
  digest: number;
  group: string;
  startMs: number;
  endMs: number;
  /** The fault that withheld it. */
  fault: string;
}

export interface Publish extends Common {
  type: 'publish';
  /** As rabbitmq/model/envelope.ts writes it. */
  envelope: string;
  parents: readonly number[];
  confirmed: boolean;
  refused: boolean;
  returned: boolean;
}

export interface Delivery extends Common {
  type: 'delivery';
  queue: string;
  /** The sender and the id of its publish. Both are empty if the sender had no adapter. */
  from: string;
  message: string;
  matches: number;
  undecided: number;
  settled: 'acked' | 'requeued' | 'rejected' | 'abandoned' | undefined;
  handler: 'finished' | 'threw' | undefined;
}

/** All that was observed of one publish or one delivery. */
export type TrailStep = Publish | Delivery;

export const has = (step: TrailStep, flag: keyof typeof Flag): boolean => (step.flags & Flag[flag]) !== 0;

/** On the judge's clock. */
export const startOf = (step: TrailStep): number => step.incarnation.corrected(step.startMs);
export const endOf = (step: TrailStep): number => step.incarnation.corrected(step.endMs);

/** A fault took it for good. One that an aimed kill withheld goes back to its queue. */
export const wasDropped = (delivery: Delivery): boolean =>
  has(delivery, 'withheld') && faultKind(delivery.fault) !== causes.kill;

/** The broker will not offer the message again. */
export const isConsumed = (delivery: Delivery): boolean =>
  delivery.settled === 'acked' || has(delivery, 'autoAck');
