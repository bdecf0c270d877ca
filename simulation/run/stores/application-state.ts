import { counted, quoted } from '../../../base/text.js';
import { storesOf } from '../../scenario/lifecycle-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import { namesWhere } from '../../scenario/system-section.js';
import { acceptedAmong, type AcceptedKeys, acceptedWithUnsent } from './accepted-keys.js';
import { type KeyList, listsIn, type Looks, storeLinesOf } from './key-lists.js';
import type { ApplicationState, RecordedEnd } from '../../recording/manifest.js';
import type { Testbed } from '../../testbed/testbed.js';

/** With no jobs and no workload, nothing calls the components, so whatever they start is their own. */
function producersOf({ system, workload }: Scenario): string[] {
  const jobs = namesWhere(system, (spec) => spec.job);
  return jobs.length > 0 || workload ? jobs : namesWhere(system, () => true);
}

function newLines(list: KeyList | undefined, before: KeyList | undefined): string[] {
  const old = new Set(before?.lines);
  return (list?.lines ?? []).filter((line) => !old.has(line));
}

function acceptedKeys({ scenario, fleet, isAttached, monitor }: Testbed, looks: Looks): AcceptedKeys {
  const isKey = (key: string): boolean => monitor.ledger.has(key);
  if (!looks.after.accepted || looks.after.accepted.failure) return { keys: null };
  const hasOnlyWorkload = scenario.workload && fleet.jobs.length === 0 && !isAttached;
  return hasOnlyWorkload
    ? { keys: acceptedAmong(looks, isKey) }
    : acceptedWithUnsent(looks, isKey, isAttached);
}

function endsOf({ scenario, events }: Testbed, isRead: (store: number) => boolean): RecordedEnd[] {
  const { lifecycle } = scenario;
  const sharers = lifecycle.endsAt.flatMap((places, entry) =>
    places.some(({ effects }) => effects === undefined) ? [entry] : [],
  );
  return storesOf(lifecycle).ends.map((store, entry) => {
    const stated = lifecycle.endsAt[entry]?.[0]?.parts ?? null;
    const parts =
      typeof stated === 'string'
        ? events.flatMap(({ keys, parts: counts }) =>
            keys.map((key): [string, number] => [key, counts?.[entry] ?? 1]),
          )
        : stated;
    const isShared = sharers.length > 1 && sharers.includes(entry);
    return { store: store !== undefined && isRead(store) ? store : null, isShared, parts };
  });
}

/** What the source took on and the ends stored. A list that can't be trusted is left out, and `problems` says why. */
export function applicationState(testbed: Testbed, looks: Looks): ApplicationState & { problems: string[] } {
  const { scenario, monitor, fleet } = testbed;
  const { before, after } = looks;
  const isKey = (key: string): boolean => monitor.ledger.has(key);
  const problems = listsIn(after).flatMap(({ failure }) => failure ?? []);

  const { keys: accepted, problem } = acceptedKeys(testbed, looks);
  if (problem !== undefined) problems.push(problem);
  const unsent = new Set(accepted?.filter((key) => !isKey(key)));

  const stores = after.stores.map((list) => storeLinesOf(list, (key) => isKey(key) || unsent.has(key)));
  const isRead = after.stores.map((list, index) => {
    const strange = newLines(list, before.stores[index]).length;
    const isConfused = stores[index]?.keys.length === 0 && strange > 0 && monitor.ledger.size > 0;
    if (isConfused)
      problems.push(
        `${list.name} printed ${counted(strange, 'new line')}, and none is the key of an event. Have it print what lifecycle.key reads, one a line.`,
      );
    return !list.failure && !isConfused;
  });
  for (const list of fleet.jobs.length > 0 ? before.stores : []) {
    const [stale] = storeLinesOf(list, isKey).keys;
    if (stale !== undefined) problems.push(`${list.name} listed ${quoted(stale)} before it was sent.`);
  }
  return {
    stores,
    ends: endsOf(testbed, (store) => isRead[store] ?? false),
    accepted,
    lateAckers: namesWhere(scenario.system, (spec) => spec.acks === 'late'),
    producers: producersOf(scenario),
    problems,
  };
}
