// Holds EventSim's answer against the truth.
import { isLost } from './truth.js';

const lostClasses = ['failed', 'neverEntered'];

/** The classes that are right for an event. `refused` also stands for a key that the answer does not list. */
function rightClasses(plan, event) {
  const { isAccepted, isOffered, isComplete, isUnwanted } = event;
  // Where its own program is the source, only `accepted` can say that an event which it failed to send was owed.
  const isOwed = isAccepted && plan.listsAccepted;
  const refused = isOwed ? [] : ['refused'];
  if (isComplete) return ['succeeded', ...refused];
  // An event that was to be discarded may have reached the filter, which died before it took note.
  if (isAccepted) return [...lostClasses, ...refused, ...(isUnwanted ? ['succeeded'] : [])];
  // An API may have published an event and died before it committed. Nobody is owed that one, and a bug may lose it.
  return [
    'refused',
    ...(isOffered && plan.bug ? lostClasses : []),
    ...(isOffered && isUnwanted ? ['succeeded'] : []),
  ];
}

function wrongCounts(plan, truth, { report, classes }) {
  const wrong = truth.flatMap((event) => {
    const [said, right] = [classes.get(event.key) ?? 'refused', rightClasses(plan, event)];
    return said === 'unknown' || right.includes(said)
      ? []
      : [`${event.key} is ${right.join(' or ')}, not ${said}`];
  });
  for (const key of classes.keys())
    if (!truth.some((event) => event.key === key)) wrong.push(`${key} is no event`);
  const listed = [...classes.values()].filter((name) => lostClasses.includes(name)).length;
  if (report.lifecycles.lost !== listed)
    wrong.push(`lost is ${report.lifecycles.lost}, and ${listed} are listed`);
  if (report.effects) {
    const [said, doubled] = [report.effects.doubled, truth.filter(({ isDoubled }) => isDoubled).length];
    // An inconclusive run says that it could not settle everything, so it may count too few, but never too many.
    if (said > doubled || (said < doubled && report.verdict !== 'inconclusive'))
      wrong.push(`${doubled} are doubled, not ${said}`);
  }
  return wrong;
}

/** `misses` is empty if the answer is right. `classes` maps each key of lifecycles.jsonl to its class. */
export function compare(plan, truth, answer) {
  const { report, classes } = answer;
  const lost = truth.filter(isLost).length;
  const doubled = truth.filter(({ isDoubled }) => isDoubled).length;
  const harm = `${lost} lost and ${doubled} doubled`;
  const mayFail = truth.some(({ key, isComplete }) => !isComplete && lostClasses.includes(classes.get(key)));
  const counts = wrongCounts(plan, truth, answer);
  const misses = {};
  if (lost + doubled > 0 && report.verdict === 'pass') misses.wrongPasses = `a pass with ${harm}`;
  if (lost + doubled === 0 && report.verdict === 'fail' && !(mayFail && plan.bug))
    misses.wrongFails = `a fail with ${harm}`;
  if (counts.length > 0) misses.wrongCounts = counts.join('; ');
  if (lost + doubled > 0 && !plan.bug) misses.healthyHarmed = `a healthy pipeline ended with ${harm}`;
  const unknown = [...classes.values()].filter((name) => name === 'unknown').length;
  return { verdict: report.verdict, lost, doubled, unknown, misses };
}
