import { isShovel, workloadComponent } from '../../schemas/routing.js';
import type { ExploredKind } from '../scenario/explored-kinds.js';
import { type Column, columns, type Entry, type Occasion, onHop, restartColumn } from './catalogue.js';
import type { ComponentProfile } from './system-profile.js';

/** An entry of a scenario's `faults`, and the lifecycles in which it would have something to hit. */
export interface CandidateFault {
  entry: Entry;
  keys?: ReadonlySet<string> | undefined;
  /** It is to start while events flow, and its entry does not yet say when that is. */
  isTimed?: boolean | undefined;
}

/** One thing to try: a fault at one component with any others that set it up, or a pair of those. */
export interface Candidate {
  name: string;
  component: string;
  column: string;
  occasion: Occasion | undefined;
  faults: CandidateFault[];
  /** Whether the faults must all hit the same event. */
  together: boolean;
  /** The component that runs a second instance. */
  replica?: string | undefined;
  /** It can't share a trial with others. */
  isAlone?: boolean;
}

export const wholeSystem = 'all';

/** What decides, beside the components' traits, which faults can be tried and with which timing. */
export interface Circumstances {
  /** The kinds that are left out, each with the reason. */
  skipped: ReadonlyMap<ExploredKind, string>;
  /**
   * The components that are jobs. They are not killed, because a job that is started again would send its events again.
   */
  jobs: ReadonlySet<string>;
  /** The components that listen on an address of their own, and so can't run twice. */
  unique: ReadonlySet<string>;
  /** The components that have `adapter: none`. */
  unobserved: ReadonlySet<string>;
  /** The components that only drain a queue, and so are no part of the application. */
  drains?: ReadonlySet<string>;
  /** The ends that have no `effects`, so that the run cannot check what they stored. */
  unchecked: ReadonlySet<string>;
  /** How long a delay lasts. It is short enough that no event misses `lifecycle.within`. */
  delayMs: number;
  /**
   * When to restart the broker, which is once each event has got as far as it can. Undefined if EventSim did not start
   * the broker.
   */
  restartAtMs: number | undefined;
  /** How many nodes the broker has, if it is a private cluster. */
  nodes?: number | undefined;
}

/** Says why this fault cannot be tried at this component. Undefined if it can. */
export function obstacleTo(
  { kind, means, needs, hasReplica }: Column,
  { name, isProxied, keys }: ComponentProfile,
  { skipped, jobs, unique, unobserved, drains, unchecked }: Circumstances,
): string | undefined {
  if (skipped.has(kind)) return skipped.get(kind);
  if (drains?.has(name)) return 'it only drains a queue';
  if (unobserved.has(name)) return 'it has adapter: none';
  if (isShovel(name) && (means === 'process' || kind === 'pause' || hasReplica))
    return 'a shovel runs inside the broker';
  if (means === 'proxy' && !isProxied) return 'needs adapter: proxy';
  if (hasReplica && unique.has(name)) return 'its port serves one instance';
  // If an end acks last, the probe kills it just as its work is done. Without a store nothing can show that the work
  // was done, so the trial could never be decided.
  if (needs === 'acks' && !isProxied && unchecked.has(name) && !keys.has('acksEarly'))
    return 'needs lifecycle.effects';
  return (means === 'process' || hasReplica) && jobs.has(name)
    ? 'a job is not killed or run twice'
    : undefined;
}

export const restartObstacle = ({ skipped, restartAtMs }: Circumstances): string | undefined =>
  skipped.get('restartBroker') ??
  (restartAtMs === undefined ? 'it needs a broker that EventSim starts' : undefined);

/** How long past the start of a restart a message is held. The broker is gone well before that. */
const holdMs = 5000;

/**
 * A restart harms only the messages that are in the broker, so one event is held up on the way to each component. The
 * broker is stopped and not killed. A kill would also lose the latest acks, and the resulting redeliveries could hide a
 * loss.
 */
function restartOf(profiles: readonly ComponentProfile[], atMs: number): Candidate {
  const holds = profiles.flatMap(({ name, keys }) =>
    keys.has('receives')
      ? [{ entry: { delay: { ...onHop(name), by: `${atMs + holdMs}ms` } }, keys: keys.get('receives') }]
      : [],
  );
  return {
    name: restartColumn,
    component: wholeSystem,
    column: restartColumn,
    occasion: 'broker',
    together: false,
    isAlone: true,
    faults: [...holds, { entry: { restartBroker: { how: 'stop' }, at: `${atMs}ms` } }],
  };
}

/** Each sender, queue or dependency at which the fault is tried, with the keys of the events that pass there. */
function sitesOf(
  { each, needs, hasReplica }: Column,
  profile: ComponentProfile,
): [string, ReadonlySet<string> | undefined][] {
  switch (each) {
    case 'sender':
      return [...profile.inputs].filter(
        ([from]) => !hasReplica || (from !== '' && from !== workloadComponent),
      );
    case 'queue':
      // The broker names a temporary queue anew in each trial.
      return [...profile.queues]
        .filter((queue) => !queue.startsWith('amq.'))
        .map((queue) => [queue, undefined]);
    case 'dependency':
      return [...profile.dependencies].map((name) => [name, undefined]);
    case 'readDependency':
      return [...profile.calls];
    default:
      return [['', profile.keys.get(needs)]];
  }
}

function candidatesAt(column: Column, profile: ComponentProfile, briefly: string): Candidate[] {
  const { title, occasion, isTimed, hasReplica } = column;
  const { name: component } = profile;
  // A join can lose an event only while it waits for the other half, so one of its inputs is delayed.
  const isAtJoin = profile.keys.has('joins') && column.hints?.includes('joins');
  const late = isAtJoin
    ? [{ entry: { delay: { ...onHop(component), by: briefly } }, keys: profile.keys.get('joins') }]
    : [];
  const sites = sitesOf(column, profile);
  return sites.map(([via, keys]) => ({
    name: `${title} at ${component}${sites.length > 1 ? ` (${via})` : ''}`,
    component,
    column: title,
    occasion,
    together: true,
    ...(hasReplica && { replica: component, isAlone: true }),
    faults: [
      ...late,
      ...column
        .entries({ component, via, briefly })
        .map((entry) => ({ entry, isTimed, keys: isTimed || hasReplica ? undefined : keys })),
    ],
  }));
}

/** Lists every single fault to try, with those that are likeliest to do harm first. */
export function singlesOf(profiles: readonly ComponentProfile[], circumstances: Circumstances): Candidate[] {
  const { delayMs, restartAtMs = 0 } = circumstances;
  const ranked = columns.flatMap((column, place) =>
    profiles.flatMap((profile) => {
      if (!profile.keys.has(column.needs) || obstacleTo(column, profile, circumstances) !== undefined)
        return [];
      const rank = column.hints?.some((trait) => profile.keys.has(trait)) ? -1 : place;
      return candidatesAt(column, profile, `${delayMs}ms`).map((candidate) => ({ rank, candidate }));
    }),
  );
  // No other fault tests durability, so the restart is the first of those that need a trial of their own.
  if (restartObstacle(circumstances) === undefined)
    ranked.push({ rank: 0, candidate: restartOf(profiles, restartAtMs) });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ candidate }) => candidate);
}
