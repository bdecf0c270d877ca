import { quoted } from '../../base/text.js';
import type { Judgement } from '../judge/judge.js';
import { doubts } from '../outcome.js';

/**
 * The norms are learnt from whole lifecycles, so a Tool that samples learns them later than one that follows every key.
 * Until it has, a success must also hold by the strictest norms that the other keys might have taught. If it does not,
 * the event is `unknown`. Like any doubt, that is judged again, and so ends when the followed keys have shown the norm.
 *
 * For example, a component gets two parts of the first followed event, and sends one message. That is right if it
 * gathers parts, and a part is missing if it relays them.
 */
export function withUnseenNorms(judgement: Judgement, judgeStrictly: () => Judgement | undefined): Judgement {
  const strict = judgement.outcome.class === 'succeeded' ? judgeStrictly()?.outcome : undefined;
  if (!strict || !('loss' in strict)) return judgement;
  const { from, to } = strict.loss;
  const detail = `The followed keys have yet to show what ${quoted(from)} usually does with an event.`;
  return { ...judgement, outcome: { class: 'unknown', loss: { from, to, cause: doubts.unlearnt, detail } } };
}
