import { Flag, type Observation } from '../schemas/observation.js';
import { messageId } from '../schemas/origin.js';
import type { Incarnation } from './incarnation.js';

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
export type Step = Publish | Delivery;

export const has = (step: Step, flag: keyof typeof Flag): boolean => (step.flags & Flag[flag]) !== 0;

/** On the judge's clock. */
export const startOf = (step: Step): number => step.incarnation.corrected(step.startMs);
export const endOf = (step: Step): number => step.incarnation.corrected(step.endMs);

/** The broker will not offer the message again. */
export const isConsumed = (delivery: Delivery): boolean =>
  delivery.settled === 'acked' || has(delivery, 'autoAck');

/** Any observation of a step can be the first to arrive. */
export function startStep(row: Observation, incarnation: Incarnation, id: string): Step {
  const { kind, subject: number, component, exchange, routingKey, digest, group } = row;
  // Each is spelt out: with a spread of what they share, a step is slower to make and larger.
  if (kind === 'sent' || kind === 'confirmed' || kind === 'refused' || kind === 'returned') {
    // prettier-ignore
    return {
      type: 'publish', id, incarnation, number, lastNumber: number, component, exchange, routingKey, flags: 0,
      digest, group, startMs: Infinity, endMs: -Infinity, fault: '',
      parents: row.parents, confirmed: false, refused: false, returned: false,
    };
  }
  // prettier-ignore
  return {
    type: 'delivery', id, incarnation, number, lastNumber: number, component, exchange, routingKey, flags: 0,
    digest, group, startMs: Infinity, endMs: -Infinity, fault: '',
    queue: row.queue, from: row.peer, matches: row.matches, undecided: row.undecided,
    message: row.originIncarnation && messageId(row.originIncarnation, row.originNumber),
    settled: undefined, handler: undefined,
  };
}

/** Commutes, so the order of arrival leaves no mark. */
export function extendStep(step: Step, row: Observation, number: number): void {
  const { kind } = row;
  step.flags |= row.flags;
  step.lastNumber = Math.max(step.lastNumber, number);
  step.startMs = Math.min(step.startMs, row.timeMs - row.ageUs / 1000);
  step.endMs = Math.max(step.endMs, row.timeMs);
  if (row.fault !== '' && row.flags & Flag.withheld) step.fault = row.fault;
  if (step.type === 'publish') {
    if (kind === 'confirmed' || kind === 'refused' || kind === 'returned') step[kind] = true;
  } else if (kind === 'finished' || kind === 'threw') {
    step.handler = kind;
  } else if (kind === 'acked' || kind === 'requeued' || kind === 'rejected' || kind === 'abandoned') {
    step.settled = kind;
  }
  if (step.type === 'delivery' && has(step, 'wire') && isConsumed(step)) step.handler = 'finished';
}
