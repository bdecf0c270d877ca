import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';
import { causes, doubts, type Outcome } from '../outcome.js';

/**
 * Corrects the outcome of an event that never entered by what its source wrote. The write shows which component took the
 * event on. If it leaves open whether the event was stored, and no caller was told so, the loss is in doubt too.
 */
export function withWrites(key: string, trail: Trail, outcome: Outcome, context: JudgingContext): Outcome {
  if (outcome.class !== 'neverEntered') return outcome;
  const writer = context.callsOf(key).find(({ kind }) => kind !== 'read')?.component;
  const place =
    writer === undefined || outcome.loss.cause !== causes.accepted ? {} : { from: writer, to: writer };
  const loss = { ...outcome.loss, ...place };
  const isOwed =
    !context.system.final?.unsureAccepted.has(key) || trail.publishes.some(({ confirmed }) => confirmed);
  return isOwed
    ? { ...outcome, loss }
    : { class: 'unknown', loss: { from: loss.from, to: loss.from, cause: doubts.unsureWrite } };
}
