import type { TracedLifecycle } from '../../../ledger/trace/lifecycle-view.js';
import type { Partition } from '../../../schemas/partition.js';
import { forgottenIn, type ListFilter, type Listing, listingOf } from './listing.js';
import type { LiveLedger } from './live-ledger.js';

type Model = { ledger: LiveLedger; alive: string[]; partition: Partition };

/** What one partition knows of one key. */
export interface Lookup {
  lifecycle: TracedLifecycle | null;
  /** Whether it is known to have been counted, though it is no longer kept. */
  wasCounted: boolean;
  /** How many lifecycles are no longer kept, of which it may be one, and how many of those were lost. */
  forgotten: number;
  forgottenLosses: number;
}

export type Question = { key: string } | { filter: ListFilter };
export type AnswerTo<Asked> = Asked extends { key: string } ? Lookup : Listing;

function lookUp(model: Model | undefined, key: string): Lookup {
  if (!model) return { lifecycle: null, wasCounted: false, forgotten: 0, forgottenLosses: 0 };
  const { ledger, alive } = model;
  return {
    lifecycle: ledger.tracer(alive)(key)?.traced ?? null,
    wasCounted: ledger.wasForgotten(key),
    forgotten: forgottenIn(ledger.closed),
    forgottenLosses: forgottenIn(ledger.closed, ['lost']),
  };
}

/** Answers from one partition's model of the system. A partition may have none, if it has heard nothing of it yet. */
export function answer(model: Model | undefined, question: Question): Lookup | Listing {
  if ('key' in question) return lookUp(model, question.key);
  return model
    ? listingOf(model.ledger.closed, model.partition.partition, question.filter)
    : { items: [], forgotten: 0 };
}
