import type { Trait, ComponentProfile } from './system-profile.js';

/** An entry of a scenario's `faults`, and the lifecycles in which it would have something to hit. */
export interface CandidateFault {
  entry: Record<string, unknown>;
  keys?: ReadonlySet<string> | undefined;
}

/** The faults of one trial in the matrix: one kind of fault at one component, with any others that set it up. */
export interface Candidate {
  component: string;
  column: string;
  faults: CandidateFault[];
  /** Whether the faults must all hit the same event. */
  together: boolean;
}

export type OptIn = 'drop' | 'nack';

/** One kind of fault that the explorer tries at each component. */
interface Column {
  title: string;
  /** The step that the fault is aimed at. It is tried only at components that were seen to take that step. */
  needs: Trait;
  /** Traits that make the fault likely to do harm. At a component with one of them, it is tried first. */
  hints?: Trait[];
  /** What carries the fault out: the proxy, a signal to the process, or either adapter. */
  means: 'proxy' | 'process' | 'any';
  optIn?: OptIn;
  /** Gives the entry for the scenario's `faults`. `from` is the sender, for a fault on a hop. */
  entry(component: string, delay: string, from?: string): CandidateFault['entry'];
  /** Whether the fault is tried once for each sender of the component. */
  isByHop?: boolean;
}

const killAfter = (after: string) => (component: string) => ({ kill: { component, after } });
const cutAfter = (after: string) => (component: string) => ({ disconnect: { component, after } });
const onHop = (to: string, from = '') => ({ ...(from !== '' && { from }), to, count: 1 });

/** The faults are tried in this order, except for those that a trait moves to the front. */
export const columns: readonly Column[] = [
  {
    title: 'kill after ack',
    needs: 'acks',
    hints: ['acksEarly', 'joins'],
    means: 'process',
    entry: killAfter('ack'),
  },
  { title: 'lose ack', needs: 'acks', means: 'proxy', entry: (component) => ({ loseAck: { component } }) },
  {
    title: 'kill after deliver',
    needs: 'receives',
    hints: ['autoAcks'],
    means: 'process',
    entry: killAfter('deliver'),
  },
  {
    title: 'lose confirm',
    needs: 'confirms',
    means: 'proxy',
    entry: (component) => ({ loseConfirm: { component } }),
  },
  // This is only for publishers without confirms. With confirms, a cut at this step is the same as "lose confirm".
  {
    title: 'cut after publish',
    needs: 'skipsConfirms',
    hints: ['skipsConfirms'],
    means: 'proxy',
    entry: cutAfter('publish'),
  },
  {
    title: 'duplicate',
    needs: 'receives',
    means: 'any',
    isByHop: true,
    entry: (to, _, from) => ({ duplicate: onHop(to, from) }),
  },
  { title: 'cut after deliver', needs: 'receives', means: 'proxy', entry: cutAfter('deliver') },
  { title: 'kill after publish', needs: 'publishes', means: 'process', entry: killAfter('publish') },
  {
    title: 'delay',
    needs: 'receives',
    means: 'any',
    isByHop: true,
    entry: (to, by, from) => ({ delay: { ...onHop(to, from), by } }),
  },
  {
    title: 'nack',
    needs: 'confirms',
    means: 'proxy',
    optIn: 'nack',
    entry: (component) => ({ nackPublish: { component } }),
  },
  {
    title: 'drop',
    needs: 'receives',
    means: 'any',
    optIn: 'drop',
    isByHop: true,
    entry: (to, _, from) => ({ drop: onHop(to, from) }),
  },
];

export const restartColumn = 'broker restart';
export const wholeSystem = 'all';

/** What decides, beside the components' traits, which faults can be tried and with which timing. */
export interface Circumstances {
  also: readonly OptIn[];
  /**
   * The components that are jobs. They are not killed, because a job that is started again would send its events again.
   */
  jobs: ReadonlySet<string>;
  /** The ends that have no `effects`, so that the run cannot check what they stored. */
  unchecked: ReadonlySet<string>;
  /** How long a delay lasts. It is short enough that no event misses `lifecycle.within`. */
  delayMs: number;
  /**
   * When to restart the broker, which is once each event has got as far as it can. Undefined if EventSim did not start
   * the broker.
   */
  restartAtMs: number | undefined;
}

/** Says why this fault cannot be tried at this component. Undefined if it can. */
export function obstacleTo(
  { means, optIn, needs }: Column,
  profile: ComponentProfile,
  { also, jobs, unchecked }: Circumstances,
): string | undefined {
  if (optIn && !also.includes(optIn)) return `needs --also ${optIn}`;
  if (means === 'proxy' && !profile.isProxied) return 'needs adapter: proxy';
  // If an end acks last, the probe kills it just as its work is done. Without a store nothing can show that the work
  // was done, so the trial could never be decided.
  const isUndecidable =
    needs === 'acks' && !profile.isProxied && unchecked.has(profile.name) && !profile.keys.has('acksEarly');
  if (isUndecidable) return 'needs lifecycle.effects';
  return means === 'process' && jobs.has(profile.name) ? 'a job is not killed' : undefined;
}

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
    component: wholeSystem,
    column: restartColumn,
    together: false,
    faults: [...holds, { entry: { restartBroker: { how: 'stop' }, at: `${atMs}ms` } }],
  };
}

/** Lists every single fault to try, with those that are likeliest to do harm first. */
export function singlesOf(profiles: readonly ComponentProfile[], circumstances: Circumstances): Candidate[] {
  const { delayMs, restartAtMs } = circumstances;
  const ranked: { rank: number; candidate: Candidate }[] = columns.flatMap((column, place) =>
    profiles.flatMap((profile) => {
      const keys = profile.keys.get(column.needs);
      if (!keys || obstacleTo(column, profile, circumstances) !== undefined) return [];
      const rank = column.hints?.some((trait) => profile.keys.has(trait)) ? -1 : place;
      // A join can lose an event only while it waits for the other half, so one of its inputs is delayed.
      const isAtJoin = profile.keys.has('joins') && column.hints?.includes('joins');
      const late = isAtJoin
        ? [
            {
              entry: { delay: { ...onHop(profile.name), by: `${delayMs}ms` } },
              keys: profile.keys.get('joins'),
            },
          ]
        : [];
      return [...(column.isByHop ? profile.inputs : [['', keys] as const])].map(([from, own]) => ({
        rank,
        candidate: {
          component: profile.name,
          column: column.title,
          together: true,
          faults: [...late, { entry: column.entry(profile.name, `${delayMs}ms`, from), keys: own }],
        },
      }));
    }),
  );
  // A restart takes as long as several other trials, but no other fault tests durability. So it comes after the first
  // four kinds, and not last.
  if (restartAtMs !== undefined) ranked.push({ rank: 3.5, candidate: restartOf(profiles, restartAtMs) });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ candidate }) => candidate);
}
