import { quoted } from '../../base/text.js';
import type { Flow } from '../fold/flow.js';
import type { Judgement } from '../judge/judge.js';
import { doubts, isLost, type Outcome } from '../outcome.js';

const isFiltered = (outcome: Outcome): boolean => outcome.class === 'succeeded' && outcome.filtered;

/**
 * A join shows only in a lifecycle that reaches it by two channels, perhaps at two instances. Under sampling, no followed
 * key may have done that yet. So an event that stopped after it reached a component with several inputs is judged both
 * ways, as if that were a join and as if it were not. If the classes differ, it is `unknown`.
 *
 * For example, one branch filters an event, and the other passes it to a component that sends nothing. A join is right to
 * do that, and any other component has lost the event.
 */
export function withUnseenJoins(flow: Flow, judge: () => Judgement | undefined): Judgement | undefined {
  const judgement = judge();
  if (!judgement || !(isLost(judgement.outcome) || isFiltered(judgement.outcome))) return judgement;
  const joins = flow.unseenJoinsAt(judgement.trail.deliveries);
  const [join] = joins;
  if (join === undefined) return judgement;
  const supposed = flow.supposingJoins(joins, judge);
  if (supposed?.outcome.class === judgement.outcome.class) return judgement;
  const detail = `The component ${quoted(join)} has several inputs. No followed key has shown whether it joins them.`;
  const loss = { from: join, to: join, cause: doubts.unseenJoin, detail };
  return { ...judgement, outcome: { class: 'unknown', loss } };
}
