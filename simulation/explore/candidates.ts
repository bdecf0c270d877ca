import type { Trait, ComponentProfile } from './system-profile.js';

/** An entry of a scenario's `faults`, and the lifecycles in which it would have something to hit. */
export interface CandidateFault {
  entry: Record<string, unknown>;
  keys?: ReadonlySet<string> | undefined;
}

/** One cell's worth of faults. */
export interface Candidate {
  component: string;
  column: string;
  blows: CandidateFault[];
  /** Whether they are to hit one event. */
  together: boolean;
}

export type OptIn = 'drop' | 'nack';

interface Column {
  title: string;
  /** The step that it is aimed at. */
  needs: Trait;
  /** Habits that make it likelier to hurt. */
  hints?: Trait[];
  means: 'proxy' | 'process' | 'any';
  optIn?: OptIn;
  /** With `from`, there is one for each sender. */
  entry(component: string, delay: string, from?: string): CandidateFault['entry'];
  isByHop?: boolean;
}

const killAfter = (after: string) => (component: string) => ({ kill: { component, after } });
const cutAfter = (after: string) => (component: string) => ({ disconnect: { component, after } });
const onHop = (to: string, from = '') => ({ ...(from !== '' && { from }), to, count: 1 });

/** Where no habit says otherwise, they are tried in this order. */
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
  // With confirms, a cut at this step is a lost confirm.
  {
    title: 'cut after publish',
    needs: 'trusts',
    hints: ['trusts'],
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

export interface Circumstances {
  also: readonly OptIn[];
  /** A job that is started again would send its events again. */
  jobs: ReadonlySet<string>;
  /** The ends whose store nobody reads. */
  unchecked: ReadonlySet<string>;
  /** Short enough for no event to be late. */
  delayMs: number;
  /** By when each event has got as far as it can. Undefined if the broker is not ours to restart. */
  restartAtMs: number | undefined;
}

/** Why it can't be tried there, if it can't. */
export function obstacleTo(
  { means, optIn, needs }: Column,
  site: ComponentProfile,
  { also, jobs, unchecked }: Circumstances,
): string | undefined {
  if (optIn && !also.includes(optIn)) return `needs --also ${optIn}`;
  if (means === 'proxy' && !site.isProxied) return 'needs adapter: proxy';
  // The probe would stop it on its last line, and nothing could show that this was the last.
  const isUndecidable =
    needs === 'acks' && !site.isProxied && unchecked.has(site.name) && !site.keys.has('acksEarly');
  if (isUndecidable) return 'needs lifecycle.effects';
  return means === 'process' && jobs.has(site.name) ? 'a job is not killed' : undefined;
}

/** How long past the start of a restart a message is held. The broker is gone well before that. */
const holdMs = 5000;

/**
 * A restart harms only what is in the broker, so one event is kept waiting on the way to each component. It is a gentle
 * one: a kill also loses the latest acks, and their redeliveries can make up for a loss.
 */
function restartOf(sites: readonly ComponentProfile[], atMs: number): Candidate {
  const holds = sites.flatMap(({ name, keys }) =>
    keys.has('receives')
      ? [{ entry: { delay: { ...onHop(name), by: `${atMs + holdMs}ms` } }, keys: keys.get('receives') }]
      : [],
  );
  return {
    component: wholeSystem,
    column: restartColumn,
    together: false,
    blows: [...holds, { entry: { restartBroker: { how: 'stop' }, at: `${atMs}ms` } }],
  };
}

/** Every single fault, the likeliest to hurt first. */
export function singlesOf(sites: readonly ComponentProfile[], circumstances: Circumstances): Candidate[] {
  const { delayMs, restartAtMs } = circumstances;
  const ranked: { rank: number; candidate: Candidate }[] = columns.flatMap((column, place) =>
    sites.flatMap((site) => {
      const keys = site.keys.get(column.needs);
      if (!keys || obstacleTo(column, site, circumstances) !== undefined) return [];
      const rank = column.hints?.some((habit) => site.keys.has(habit)) ? -1 : place;
      // A join is open to harm only while it waits, so one of its inputs is made late.
      const isAtJoin = site.keys.has('joins') && column.hints?.includes('joins');
      const late = isAtJoin
        ? [{ entry: { delay: { ...onHop(site.name), by: `${delayMs}ms` } }, keys: site.keys.get('joins') }]
        : [];
      return [...(column.isByHop ? site.inputs : [['', keys] as const])].map(([from, own]) => ({
        rank,
        candidate: {
          component: site.name,
          column: column.title,
          together: true,
          blows: [...late, { entry: column.entry(site.name, `${delayMs}ms`, from), keys: own }],
        },
      }));
    }),
  );
  // It takes as long as several others, and nothing else tests what it does.
  if (restartAtMs !== undefined) ranked.push({ rank: 3.5, candidate: restartOf(sites, restartAtMs) });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ candidate }) => candidate);
}
