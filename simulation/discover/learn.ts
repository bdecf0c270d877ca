import { choiceOf, originsIn } from './infer/choice.js';
import { listed } from './infer/inference.js';
import { isDriven, type Learnt, learntByKey, learntByTime } from './infer/learnt.js';
import type { Origin } from './infer/origin.js';
import { freshFieldsOf, samplesOf } from './infer/workload.js';
import { assertAllTookPart } from './watch/took-part.js';
import type { Traffic } from './watch/traffic.js';
import type { WatchPlan } from './watch/watch.js';

export type Watch = (plan: WatchPlan) => Promise<Traffic>;

const eventsSentSingly = 20;

/** Sends the first messages again, one at a time, so that all which follows each is known to be its work. */
async function oneAtATime(
  watch: Watch,
  plan: WatchPlan,
  origin: Origin,
  { writes }: Traffic,
): Promise<Learnt> {
  const fresh = freshFieldsOf(origin.first, undefined);
  const { samples, to } = samplesOf(origin.first, fresh, isDriven(origin, plan));
  const components = Object.entries(plan.system.components).filter(
    ([name]) => !origin.sources.includes(name) && !plan.jobs.includes(name),
  );
  const writers = [...new Set(writes.map(({ component }) => component))];
  const traffic = await watch({
    ...plan,
    system: { ...plan.system, components: Object.fromEntries(components) },
    jobs: [],
    replay: { samples, workload: { to, fresh, count: eventsSentSingly, oneAtATime: true }, writers },
  });
  return learntByTime(traffic, plan, origin, fresh);
}

/** Watches the application, and finds how its events can be followed. Throws an InputError if they can't be. */
export async function learn(
  watch: Watch,
  given: WatchPlan,
  keySource: string | undefined,
  say: (line: string) => void,
): Promise<Learnt> {
  let [plan, traffic] = [given, await watch(given)];
  const finished = [...traffic.components].filter(
    ([name, { hasFinished }]) => hasFinished && !plan.jobs.includes(name),
  );
  const producers = finished
    .filter(([name]) => traffic.messages.some(({ from }) => from === name))
    .map(([name]) => name);
  if (producers.length > 0) {
    // It may have sent its events before the consumers were there.
    say(`${listed(producers)} published and ended. Starting again, with that after the others`);
    plan = { ...plan, jobs: [...plan.jobs, ...producers] };
    traffic = await watch(plan);
  }
  assertAllTookPart(traffic, plan);

  const seen = originsIn(traffic, plan);
  const choice = choiceOf(seen.traffic, seen.origins, keySource);
  if ('key' in choice) return learntByKey(seen.traffic, plan, choice.origin, choice.key);
  say(`The events have no key: ${choice.whyKeyless}. Starting again, to send them one at a time`);
  return oneAtATime(watch, plan, choice.origin, traffic);
}
