import { counted, quoted } from '../../../base/text.js';
import { storesOf } from '../../scenario/lifecycle-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import { namesWhere } from '../../scenario/system-section.js';
import { acceptedAmong, type AcceptedKeys, acceptedWithUnsent } from './accepted-keys.js';
import { type KeyList, listsIn, type KeyListReadings, storeLinesOf } from './key-lists.js';
import type { ApplicationState, RecordedEnd } from '../../recording/manifest.js';
import type { Testbed } from '../../testbed/testbed.js';

type Parts = Pick<Testbed, 'scenario' | 'workload' | 'system' | 'monitor'>;

/**
 * The components that start events by themselves, and so have no caller to tell when a publish fails. Those are the jobs.
 * With no jobs and no workload, nothing calls any component, so all of them count.
 */
function producersOf({ system, workload }: Scenario): string[] {
  const jobs = namesWhere(system, (spec) => spec.job);
  return jobs.length > 0 || workload ? jobs : namesWhere(system, () => true);
}

const unobservedIn = ({ system }: Scenario): string[] =>
  namesWhere(system, ({ adapter }) => adapter === 'none');

function newLines(list: KeyList | undefined, before: KeyList | undefined): string[] {
  const old = new Set(before?.lines);
  return (list?.lines ?? []).filter((line) => !old.has(line));
}

function acceptedKeys(
  { scenario, system: { fleet, isAttached }, monitor }: Parts,
  readings: KeyListReadings,
): AcceptedKeys {
  const isKey = (key: string): boolean => monitor.ledger.has(key);
  if (!readings.after.accepted || readings.after.accepted.failure) return { keys: null };
  const { accepted } = readings.after;
  if (scenario.workload && fleet.jobs.length === 0 && !isAttached) {
    return { keys: [...new Set([...acceptedAmong(readings, isKey), ...accepted.unsure.filter(isKey)])] };
  }
  if (accepted.written) {
    // These are known to be keys, and were all written since the components started.
    const { lines, unsure } = readings.atCutoff?.accepted ?? accepted;
    return { keys: [...new Set([...lines, ...unsure, ...acceptedAmong(readings, isKey)])] };
  }
  // With no adapter on the way, only its arrival in a store shows that a line is a key.
  const stored = new Set(
    unobservedIn(scenario).length > 0
      ? readings.after.stores
          .flatMap((list, index) => newLines(list, readings.before.stores[index]))
          .map((line) => line.split('\t')[0]?.trim())
      : [],
  );
  return acceptedWithUnsent(readings, (key) => isKey(key) || stored.has(key), isAttached);
}

function endsOf(
  { scenario, workload: { events } }: Parts,
  isRead: (store: number) => boolean,
): RecordedEnd[] {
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
export function applicationState(
  testbed: Parts,
  readings: KeyListReadings,
): ApplicationState & { problems: string[] } {
  const { scenario, monitor, system } = testbed;
  const { before, after } = readings;
  const isKey = (key: string): boolean => monitor.ledger.has(key);
  const problems = listsIn(after).flatMap(({ failure, written }) => (written ? [] : (failure ?? [])));

  const { keys: accepted, problem } = acceptedKeys(testbed, readings);
  if (problem !== undefined) problems.push(problem);
  const unsent = new Set(accepted?.filter((key) => !isKey(key)));

  const stores = after.stores.map((list) => storeLinesOf(list, (key) => isKey(key) || unsent.has(key)));
  const isRead = after.stores.map((list, index) => {
    const added = newLines(list, before.stores[index]).length;
    const hasNoKeys = stores[index]?.keys.length === 0 && added > 0 && monitor.ledger.size > 0;
    if (hasNoKeys)
      problems.push(
        `${list.name} printed ${counted(added, 'new line')}, and none is the key of an event. Have it print what lifecycle.key reads, one a line.`,
      );
    return !list.failure && !hasNoKeys;
  });
  for (const list of system.fleet.jobs.length > 0 ? before.stores : []) {
    const [stale] = storeLinesOf(list, isKey).keys;
    if (stale !== undefined) problems.push(`${list.name} listed ${quoted(stale)} before it was sent.`);
  }
  return {
    stores,
    ends: endsOf(testbed, (store) => isRead[store] ?? false),
    accepted,
    unsureAccepted: after.accepted?.unsure ?? [],
    writtenStores: listsIn(after).flatMap(({ written, failure }) =>
      written ? { ...written, problem: failure } : [],
    ),
    uncheckedStores: scenario.lifecycle.unchecked,
    isOneAtATime: scenario.workload?.oneAtATime ?? false,
    unobserved: unobservedIn(scenario),
    lateAckers: namesWhere(scenario.system, (spec) => spec.acks === 'late'),
    producers: producersOf(scenario),
    problems,
  };
}
